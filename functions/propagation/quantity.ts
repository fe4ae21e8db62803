const DECIMAL = ["n", "u", "m", "", "k", "M", "G", "T", "P", "E"];
const BINARY = ["", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei"];
const QUANTITY = /^([+-]?)(?=\.?\d)(\d{0,64})(?:\.(\d{0,64}))?(?:[eE]([+-]?\d{1,3})|([KMGTPE]i|[numkMGTPE]))?$/;

/** Kubernetes caps quantities here. */
const LARGEST = 2n ** 63n - 1n;

/** A Kubernetes quantity in thousandths (`scale` 3) or whole units (0), rounded up. Undefined if it is not one. */
export function parseQuantity(text: string, scale: 0 | 3): bigint | undefined {
  const match = QUANTITY.exec(text);
  if (!match) return undefined;
  const [, sign, whole = "", fraction = "", exponent = "0", suffix = ""] = match;
  const binary = BINARY.indexOf(suffix);
  const power = scale - fraction.length + Number(exponent) + (binary < 0 ? 3 * DECIMAL.indexOf(suffix) - 9 : 0);
  const digits = (BigInt(whole + fraction) << BigInt(10 * Math.max(0, binary))) * 10n ** BigInt(Math.max(0, power));
  const divisor = 10n ** BigInt(Math.max(0, -power));
  const size = (digits + divisor - 1n) / divisor;
  return (size > LARGEST ? LARGEST : size) * (sign === "-" ? -1n : 1n);
}

function shorten(amount: bigint, base: bigint, suffixes: readonly string[]): string {
  const [suffix = "", ...larger] = suffixes;
  return larger.length > 0 && amount % base === 0n ? shorten(amount / base, base, larger) : `${amount}${suffix}`;
}

/** The canonical spelling of a positive amount, which is how Karmada's components write it back. */
export function formatQuantity(amount: bigint, scale: 0 | 3, binary: boolean): string {
  return binary && amount >= 1024n
    ? shorten(amount, 1024n, BINARY)
    : shorten(amount, 1000n, DECIMAL.slice(scale ? 2 : 3));
}
