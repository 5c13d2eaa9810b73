export const DOCKER_HUB: string = "docker.io";

interface Reference {
  registry: string;
  /** Whether it has a tag or a digest. */
  isPinned: boolean;
  /** An image's id names no place to pull it from. */
  isId: boolean;
}

const MAX_LENGTH = 1000;
const REGISTRY = /^(?:[a-zA-Z0-9][a-zA-Z0-9.-]*|\[[\da-fA-F:]+\])(?::\d+)?$/;
const NAME = /^[a-z0-9]+(?:(?:[./]|__?|-+)[a-z0-9]+)*(:\w[\w.-]{0,127})?(@[a-z0-9+._-]+:[\da-fA-F]{32,})?$/;

/** Reads `[registry/]name[:tag][@digest]`. */
export function parseReference(image: string): Reference | undefined {
  if (image.length > MAX_LENGTH) return undefined;
  const [first = "", ...rest] = image.split("/");
  const hasRegistry = rest.length > 0 && /[.:A-Z]|^localhost$/.test(first);
  const name = NAME.exec(hasRegistry ? rest.join("/") : image);
  if (!name || (hasRegistry && !REGISTRY.test(first))) return undefined;
  return {
    registry: hasRegistry ? registryName(first) : DOCKER_HUB,
    isPinned: Boolean(name[1] ?? name[2]),
    isId: /^(sha256:[\da-f]+|[\da-f]{64})$/.test(image),
  };
}

/** One name for a registry, from a host or from a URL such as `docker login` may have stored. */
export function registryName(hostOrUrl: string): string {
  const host = hostOrUrl.replace(/^\w+:\/\/|\/.*/gs, "").toLowerCase();
  return host === `index.${DOCKER_HUB}` ? DOCKER_HUB : host;
}
