export const DOCKER_HUB: string = "docker.io";

interface Reference {
  registry: string;
  /** Whether the reference has a tag or a digest. */
  isPinned: boolean;
  /** Whether it is an image id, which cannot be pulled. */
  isId: boolean;
}

const MAX_LENGTH = 1000;
const REGISTRY = /^(?:[a-zA-Z0-9][a-zA-Z0-9.-]*|\[[\da-fA-F:]+\])(?::\d+)?$/;
const NAME = /^[a-z0-9]+(?:(?:[./]|__?|-+)[a-z0-9]+)*(:\w[\w.-]{0,127})?(@[a-z0-9+._-]+:[\da-fA-F]{32,})?$/;

/** Parses `[registry/]name[:tag][@digest]`. */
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

/** Normalizes a registry's host name, or a URL as `docker login` stores it, so that two spellings compare equal. */
export function registryName(hostOrUrl: string): string {
  const host = hostOrUrl.replace(/^\w+:\/\/|\/.*/gs, "").toLowerCase();
  return host === `index.${DOCKER_HUB}` ? DOCKER_HUB : host;
}
