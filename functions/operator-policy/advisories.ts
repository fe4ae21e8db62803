import { DEPRECATIONS, fail, MINOR_CHANNEL, type Outcome, pass } from "./findings.ts";
import { channelOf, PACKAGES_DOWN } from "./intent.ts";
import { type Pass, tolerates } from "./pass.ts";

export const CHANNELS_SKIPPED = pass("Skipped", "newer minor channels are not looked for");

function deprecation({ manifest, name, channel: channelName }: Pass, csv: string | undefined): Outcome {
  const channel = channelOf(manifest, channelName);
  const levels = [
    ["Package", name, manifest?.status],
    ["Channel", channel?.name, channel],
    ["Bundle", csv, channel?.entries?.find((entry) => entry.name === csv)],
  ] as const;
  for (const [level, subject, holder] of levels) {
    if (!holder?.deprecation) continue;
    const advice = holder.deprecation.message?.trim();
    return fail(`${level}Deprecated`, `${level.toLowerCase()} ${subject} is deprecated${advice ? `: ${advice}` : ""}`);
  }
  return pass("Recommended", "the package, channel and bundle are not deprecated");
}

/** The channels that differ from this one only by a higher minor version, lowest first. */
export function newerMinorChannels(current: string, channels: readonly string[]): string[] {
  const parse = (name: string): { name: string; family: string | undefined; minor: number } => {
    const [, major, minor, suffix] = /^([A-Za-z-]*\d+)\.(\d+)(\.x|)$/.exec(name) ?? [];
    return { name, family: major && major + suffix, minor: Number(minor) };
  };
  const from = parse(current);
  return channels
    .map(parse)
    .filter(({ family, minor }) => family === from.family && minor > from.minor)
    .sort((a, b) => a.minor - b.minor)
    .map(({ name }) => name);
}

function minorChannel(context: Pass): Outcome {
  const { manifest, spec, channel = "" } = context;
  if (
    context.packagesDown &&
    spec.upgradeApproval === "Automatic" &&
    !tolerates(context, "minorChannelUpgradeAvailable")
  ) {
    const message = `newer minor channels are unknown because ${PACKAGES_DOWN}`;
    return { passing: undefined, reason: "PackageManifestNotFound", message };
  }
  if (!manifest || spec.upgradeApproval !== "Automatic") return CHANNELS_SKIPPED;
  const newer = newerMinorChannels(channel, manifest.status?.channels?.map(({ name }) => name) ?? []);
  if (newer.length === 0) return pass("Recommended", "there is no newer minor channel");
  const passing = tolerates(context, "minorChannelUpgradeAvailable");
  return { passing, reason: "UpgradeAvailable", message: `newer minor channels exist (${newer.join(", ")})` };
}

/** The condition types that this policy's `complianceConfig` adds to its verdict. */
export function requiredAdvisories(context: Pass): string[] {
  if (context.spec.complianceType !== "musthave") return [];
  return [
    ...(tolerates(context, "deprecationsPresent") ? [] : [DEPRECATIONS]),
    ...(tolerates(context, "minorChannelUpgradeAvailable") ? [] : [MINOR_CHANNEL]),
  ];
}

/** What the catalog says about the package, the channel and the installed CSV. */
export function checkAdvisories(context: Pass, csv: string | undefined): void {
  const { findings, manifest, name } = context;
  const unknown = tolerates(context, "deprecationsPresent")
    ? undefined
    : {
        passing: undefined,
        reason: "PackageManifestNotFound",
        message: `deprecations are unknown without PackageManifest ${name}`,
      };
  if (!manifest && unknown) context.recheckSoon();
  findings.condition(DEPRECATIONS, manifest ? deprecation(context, csv) : unknown);
  findings.condition(MINOR_CHANNEL, minorChannel(context));
}
