/** The longest key. Kubernetes names and a page token fit several times over. */
export const MAX_KEY_LENGTH = 2048;

/** Builds a key such as `addon/log-shipper/edge-1`. Parts may hold any text. */
export function joinKey(...parts: readonly string[]): string {
  return parts.map((part) => part.replaceAll("%", "%25").replaceAll("/", "%2F")).join("/");
}

/** The parts given to {@link joinKey}. */
export function splitKey(key: string): string[] {
  return key.split("/").map((part) => part.replaceAll("%2F", "/").replaceAll("%25", "%"));
}
