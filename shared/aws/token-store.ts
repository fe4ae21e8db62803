import {
  GetSecretValueCommand,
  PutSecretValueCommand,
  ResourceNotFoundException,
  SecretsManagerClient,
} from "@aws-sdk/client-secrets-manager";
import * as z from "zod";
import { CLIENT_OPTIONS } from "./environment.ts";

/** Format version 1. Times are epoch milliseconds. */
const storedSchema = z.object({
  v: z.literal(1),
  /** The hub that the token is for. It is sent to no other. */
  server: z.string(),
  token: z.string(),
  /** The empty Secret on the hub that the token is bound to. */
  anchor: z.string(),
  issuedAt: z.number(),
  expiresAt: z.number(),
});
export type StoredToken = z.infer<typeof storedSchema>;

export interface TokenStore {
  /** Undefined until the role has a token for this hub. */
  get(role: string): Promise<StoredToken | undefined>;
  put(role: string, token: Omit<StoredToken, "v" | "server">): Promise<void>;
}

/** The share of its life that a token has left, from 0 to 100. */
export function lifeLeft({ issuedAt, expiresAt }: StoredToken, now: number): number {
  return Math.min(100, Math.max(0, (100 * (expiresAt - now)) / (expiresAt - issuedAt)));
}

/** A token is renewed below the first of these, and alarms below the second. */
export const LIFE_LEFT = { renew: 75, alarm: 50 } as const;

function parseStored(text = ""): StoredToken | undefined {
  try {
    return storedSchema.parse(JSON.parse(text));
  } catch {
    // The parser's message would quote the secret. Whatever this is, the next renewal replaces it.
    return undefined;
  }
}

/** Tokens in Secrets Manager, one secret for each role. */
export function secretsManagerStore(
  server: string,
  secretId: (role: string) => string | undefined,
  region?: string,
): TokenStore {
  const client = new SecretsManagerClient({ ...CLIENT_OPTIONS, region });
  return {
    async get(role) {
      try {
        const { SecretString } = await client.send(new GetSecretValueCommand({ SecretId: secretId(role) }));
        const stored = parseStored(SecretString);
        return stored?.server === server ? stored : undefined;
      } catch (error) {
        if (error instanceof ResourceNotFoundException) return undefined;
        throw error;
      }
    },
    async put(role, token) {
      const stored: StoredToken = { v: 1, server, ...token };
      await client.send(new PutSecretValueCommand({ SecretId: secretId(role), SecretString: JSON.stringify(stored) }));
    },
  };
}
