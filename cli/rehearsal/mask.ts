import { isRecord } from "../../shared/json.ts";

export const MASKED = "***";

/** Shorter values would be found inside ordinary words, so they are masked only where they are a field's whole value. */
const SHORTEST_EMBEDDED = 6;
const LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration";
/** A manifest within a string, as JSON or YAML. */
const EMBEDDED_SECRET = /\bkind\\*"?:\s*\\*["']?Secret\b/;

/** Stands in for a secret value. It can be compared, so a diff shows that the value changes, and never prints. */
export class Hidden {
  readonly #value: string;

  constructor(value: unknown) {
    this.#value = JSON.stringify(value);
  }

  equals(other: unknown): boolean {
    return other instanceof Hidden && other.#value === this.#value;
  }

  toJSON(): string {
    return MASKED;
  }
}

function mapValues(record: object, change: (value: unknown, key: string) => unknown): Record<string, unknown> {
  return Object.fromEntries(Object.entries(record).map(([key, value]) => [key, change(value, key)]));
}

/** Hides the values of Secrets: in Secrets, in those within other objects, and wherever a step has copied one. */
export class Mask {
  readonly #values = new Set<string>();

  /** Remembers the values of a Secret, or of a list of them. */
  learn(secret: unknown): void {
    if (!isRecord(secret)) return;
    for (const item of Array.isArray(secret.items) ? secret.items : []) this.learn(item);
    for (const encoded of Object.values(isRecord(secret.data) ? secret.data : {}).map(String)) {
      const text = Buffer.from(encoded, "base64").toString();
      for (const form of [encoded, text, text.trim(), JSON.stringify(text).slice(1, -1)]) this.#values.add(form);
    }
    this.#values.delete("");
  }

  text(text: string): string {
    if (this.#values.has(text)) return MASKED;
    const found = this.#values.values().filter((value) => value.length >= SHORTEST_EMBEDDED && text.includes(value));
    return [...found].sort((a, b) => b.length - a.length).reduce((rest, value) => rest.replaceAll(value, MASKED), text);
  }

  /** A copy with a `Hidden` in place of each value that is, or holds, a secret. */
  object(value: unknown, inSecret = false): unknown {
    if (typeof value === "string") {
      return (EMBEDDED_SECRET.test(value) && /data\\*"?:/i.test(value)) || this.text(value) !== value
        ? new Hidden(value)
        : value;
    }
    if (Array.isArray(value)) return value.map((item) => this.object(item));
    if (!isRecord(value)) return value;
    const secret = value.kind === "Secret";
    return mapValues(value, (field, key) => {
      if (secret && (key === "data" || key === "stringData") && field) {
        return isRecord(field) ? mapValues(field, (each) => new Hidden(each)) : new Hidden(field);
      }
      return inSecret && key === LAST_APPLIED ? new Hidden(field) : this.object(field, secret || inSecret);
    });
  }
}
