import { DATA_FUNCTIONS } from "./data-functions.ts";
import { LOGIC_FUNCTIONS } from "./logic-functions.ts";
import { REGEX_FUNCTIONS } from "./regex-functions.ts";
import { TEXT_FUNCTIONS } from "./text-functions.ts";
import type { Functions } from "./values.ts";

const PLAIN: Functions = { ...LOGIC_FUNCTIONS, ...TEXT_FUNCTIONS, ...REGEX_FUNCTIONS, ...DATA_FUNCTIONS };

/** Sprig has a `must` twin of these, which reports errors. Ours always do. */
const WITH_TWIN =
  /^(regex|to(Raw)?J|(first|last|rest|initial|append|prepend|reverse|compact|uniq|has|without|slice|deepCopy)$|merge)/;

const twins = Object.entries(PLAIN)
  .filter(([name]) => WITH_TWIN.test(name))
  .map(([name, run]) => [`must${name.charAt(0).toUpperCase()}${name.slice(1)}`, run]);

/** Every function that reads nothing from the cluster. None depends on time or chance, so results are stable. */
export const PURE_FUNCTIONS: Functions = { ...Object.fromEntries(twins), ...PLAIN };
