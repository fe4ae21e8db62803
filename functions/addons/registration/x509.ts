import "@abraham/reflection";
import { createPrivateKey, type webcrypto, X509Certificate } from "node:crypto";
import * as x509 from "@peculiar/x509";
import { InputError } from "../../../shared/index.ts";

const LIFETIME_MS = 24 * 3_600_000;
const CLOCK_SKEW_MS = 300_000;
const SUBJECT_ALTERNATIVE_NAME = "2.5.29.17";

export interface RequestedSubject {
  commonNames: string[];
  organizations: string[];
  units: string[];
}

/** `request` is a CSR's `spec.request`. The API server has already checked its form and signature. */
function parseRequest(request: string): x509.Pkcs10CertificateRequest {
  return new x509.Pkcs10CertificateRequest(Buffer.from(request, "base64").toString());
}

export function requestedSubject(request: string): RequestedSubject {
  const name = parseRequest(request).subjectName;
  return { commonNames: name.getField("CN"), organizations: name.getField("O"), units: name.getField("OU") };
}

async function loadAuthority(
  certificate: Buffer,
  key: Buffer,
): Promise<{ issuer: x509.X509Certificate; signingKey: webcrypto.CryptoKey }> {
  const privateKey = createPrivateKey(key);
  const authority = new X509Certificate(certificate);
  if (!authority.checkPrivateKey(privateKey)) throw new Error("the key is not the certificate's");
  const { kty, crv } = privateKey.export({ format: "jwk" });
  const algorithm =
    kty === "RSA"
      ? { name: "RSASSA-PKCS1-v1_5", hash: "SHA-256" }
      : kty === "EC"
        ? { name: "ECDSA", namedCurve: crv }
        : { name: crv ?? "" };
  const der = privateKey.export({ type: "pkcs8", format: "der" });
  return {
    issuer: new x509.X509Certificate(authority.toString()),
    signingKey: await crypto.subtle.importKey("pkcs8", der, algorithm, false, ["sign"]),
  };
}

/** A day's client and server certificate, as PEM, for the requested subject and names. `ca` is a TLS Secret's data. */
export async function sign(request: string, ca: Readonly<Record<string, string>>, now: number): Promise<string> {
  const field = (name: string): Buffer => Buffer.from(ca[name] ?? "", "base64");
  const { issuer, signingKey } = await loadAuthority(field("tls.crt"), field("tls.key")).catch(() => {
    throw new InputError("tls.crt and tls.key are not a certificate and its RSA, ECDSA or Ed25519 key");
  });
  if (issuer.notAfter.getTime() <= now) throw new InputError("the CA has expired");
  const csr = parseRequest(request);
  const keyId = issuer.getExtension(x509.SubjectKeyIdentifierExtension)?.keyId;
  const certificate = await x509.X509CertificateGenerator.create({
    subject: csr.subjectName,
    issuer: issuer.subjectName,
    notBefore: new Date(now - CLOCK_SKEW_MS),
    notAfter: new Date(Math.min(now + LIFETIME_MS, issuer.notAfter.getTime())),
    publicKey: csr.publicKey,
    signingKey,
    signingAlgorithm: { ...signingKey.algorithm, hash: "SHA-256" },
    extensions: [
      new x509.BasicConstraintsExtension(false, undefined, true),
      new x509.KeyUsagesExtension(x509.KeyUsageFlags.digitalSignature | x509.KeyUsageFlags.keyEncipherment, true),
      new x509.ExtendedKeyUsageExtension([x509.ExtendedKeyUsage.serverAuth, x509.ExtendedKeyUsage.clientAuth]),
      ...(keyId ? [new x509.AuthorityKeyIdentifierExtension(keyId)] : []),
      ...csr.getExtensions(SUBJECT_ALTERNATIVE_NAME),
    ],
  });
  return `${certificate.toString("pem")}\n`;
}
