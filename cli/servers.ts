export function sameServer(a: string, b: string): boolean {
  const normal = (server: string): string => new URL(server).href.replace(/\/$/, "");
  return normal(a) === normal(b);
}
