import { createSchemaMismatchError, OrderOnceError } from '../core/errors';
import { Fault } from '../core/faults';
import { diagnose, toFault } from '../dialects/diagnose';
import type { Provider } from '../store/driver';

/**
 * Interprets the error of a statement on our own tables. Returns undefined for a permanent error with no
 * special meaning. `interceptedCall` names a call that passed through extensions.
 */
export function translateOwnError(
  cause: unknown,
  {
    provider,
    mayWaitForLocks,
    interceptedCall,
  }: { provider: Provider; mayWaitForLocks: boolean; interceptedCall?: string },
): Error | undefined {
  const diagnosis = diagnose(cause, provider);
  // The next attempt reads the id and the rows again, and so finds the transaction that won.
  if (diagnosis === 'unique') return new Fault('race', cause);
  if (diagnosis === 'statement_timeout' && mayWaitForLocks) return new Fault('lock_timeout', cause);
  if (diagnosis === 'validation' && interceptedCall) {
    // The lines before the last show the arguments, which may be a customer's data.
    const reason = (cause as Error).message.trim().split('\n').at(-1);
    const message =
      `Prisma refused ${interceptedCall} as the client's query extensions left it: ${reason} ` +
      "Add that field to the shop's models, or exclude them from the extension.";
    return new OrderOnceError('invalid_input', message, { cause });
  }
  if (diagnosis !== 'schema' && diagnosis !== 'validation') return toFault(cause, provider);
  return createSchemaMismatchError("orderonce's tables or models are missing or out of date.", cause);
}
