/** The names of a deployment's resources. Commands find a stack by them, and they keep two stacks apart. */

/** The underscore is in no stack's or controller's name, so one stack's prefix never matches another's queues. */
export function queueName(stack: string, queue: string): string {
  return `${stack}_${queue}`;
}

/** ARNs add a hyphen and six characters, so a name must not end like that itself. */
export function secretName(stack: string, role: string): string {
  return `hubstep/${stack}/${role}/token`;
}
