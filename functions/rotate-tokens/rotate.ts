import { LIFE_LEFT, lifeLeft, type StoredToken, type TokenStore } from "../../shared/aws/token-store.ts";
import { messageOf } from "../../shared/errors.ts";
import { Secrets } from "../../shared/hub/builtin.ts";
import { Hub } from "../../shared/hub/client.ts";
import { metadataOf } from "../../shared/hub/reader.ts";
import type { KubeObject } from "../../shared/hub/resource.ts";
import { requestToken } from "../../shared/hub/token.ts";
import type { Transport } from "../../shared/hub/transport.ts";
import { ACCOUNT_LABEL, accountName, NAMESPACE, ROTATOR } from "../../shared/rbac.ts";
import type { Clock } from "../../shared/time.ts";
import { review } from "./review.ts";

/** A replaced token works for this long, which is more than anyone caches one. */
export const REVOKE_AFTER_MS = 9 * 60_000;

export interface RotateOptions {
  /** As the rotator, or as an administrator. */
  transport: Transport;
  store: TokenStore;
  /** With the role that `transport` acts as, if any, last. */
  roles: readonly string[];
  hours: number;
  clock: Clock;
  /** Replace every token, and revoke the old ones at once. */
  revoke?: boolean | undefined;
}

export interface Rotation {
  role: string;
  renewed: boolean;
  revoked: number;
  /** In percent. 0 when there is no token, or the hub is known to refuse it. */
  lifeLeft: number;
  error?: string;
}

/** The new token is stored before any old one is revoked, so a crash at any point leaves a working one. */
async function rotate(outcome: Rotation, { transport, store, hours, clock, revoke }: RotateOptions): Promise<void> {
  const hub = new Hub(transport, { manager: accountName(ROTATOR) });
  const account = { name: accountName(outcome.role), namespace: NAMESPACE };
  const labels = { [ACCOUNT_LABEL]: account.name };
  const stored = await store.get(outcome.role);
  if (stored) outcome.lifeLeft = lifeLeft(stored, clock());

  async function remove(anchor: KubeObject): Promise<void> {
    await hub.delete(Secrets, anchor);
    outcome.revoked++;
  }

  async function renew(): Promise<void> {
    const issuedAt = clock();
    const { metadata } = await hub.create(Secrets, {
      metadata: { generateName: `${account.name}-`, namespace: NAMESPACE, labels },
      immutable: true,
    });
    const { token, expirationTimestamp } = await requestToken(transport, account, {
      expirationSeconds: hours * 3600,
      boundObjectRef: { apiVersion: "v1", kind: "Secret", name: metadata.name, uid: metadata.uid },
    });
    // The hub may grant less than was asked, and its clock may differ from ours.
    const life = Date.parse(expirationTimestamp) - createdAt({ metadata });
    await store.put(outcome.role, { token, anchor: metadata.name, issuedAt, expiresAt: issuedAt + life });
    Object.assign(outcome, { renewed: true, lifeLeft: 100 });
  }

  const anchors = await hub.list(metadataOf(Secrets), { namespace: NAMESPACE, labels });
  const current = anchors.find(({ metadata }) => metadata.name === stored?.anchor);
  for (const anchor of anchors)
    if (anchor !== current && (revoke || hadItsGrace(anchor, stored, clock()))) await remove(anchor);
  if (!current || !(await review(transport, "TokenReview", { token: stored?.token }))) outcome.lifeLeft = 0;
  if (revoke || outcome.lifeLeft < LIFE_LEFT.renew) await renew();
  if (revoke && current) await remove(current);
}

function createdAt({ metadata }: Pick<KubeObject, "metadata">): number {
  return Date.parse(metadata.creationTimestamp ?? "");
}

/** A young anchor may belong to a renewal that someone else is about to store. */
function hadItsGrace(anchor: KubeObject, stored: StoredToken | undefined, now: number): boolean {
  return now - Math.max(createdAt(anchor), stored?.issuedAt ?? 0) > REVOKE_AFTER_MS;
}

/** Renews each token that is missing, refused or ageing, and revokes replaced ones. One failure stops no other. */
export async function rotateTokens(options: RotateOptions): Promise<Rotation[]> {
  const outcomes: Rotation[] = [];
  for (const role of options.roles) {
    const outcome: Rotation = { role, renewed: false, revoked: 0, lifeLeft: 0 };
    await rotate(outcome, options).catch((error: unknown) => {
      outcome.error = messageOf(error);
    });
    outcomes.push(outcome);
  }
  return outcomes;
}
