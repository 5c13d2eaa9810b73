// The fields of Kubernetes objects that the stand-in for network policies reads.

export type Labels = Readonly<Record<string, string>>;

export interface KubernetesObject {
  metadata: { uid: string; name: string; namespace?: string; labels?: Labels };
}

export interface Pod extends KubernetesObject {
  spec: { hostNetwork?: boolean };
  status: { phase?: string; podIP?: string };
}

export interface Selector {
  matchLabels?: Labels;
  matchExpressions?: { key: string; operator: "In" | "NotIn" | "Exists" | "DoesNotExist"; values?: string[] }[];
}

export interface Peer {
  podSelector?: Selector;
  namespaceSelector?: Selector;
  ipBlock?: { cidr: string; except?: string[] };
}

export interface Port {
  protocol: string;
  port?: number | string;
  endPort?: number;
}

export interface PolicyRule {
  from?: Peer[];
  to?: Peer[];
  ports?: Port[];
}

export interface Policy extends KubernetesObject {
  spec: { podSelector: Selector; policyTypes: string[]; ingress?: PolicyRule[]; egress?: PolicyRule[] };
}

export function selects({ matchLabels = {}, matchExpressions = [] }: Selector, labels: Labels = {}): boolean {
  return (
    Object.entries(matchLabels).every(([key, value]) => labels[key] === value) &&
    matchExpressions.every(({ key, operator, values = [] }) => {
      const exists = key in labels;
      const isIn = values.some((value) => labels[key] === value);
      return { In: isIn, NotIn: !isIn, Exists: exists, DoesNotExist: !exists }[operator];
    })
  );
}
