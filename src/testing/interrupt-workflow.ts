import { z } from 'zod';
import { callback, parseOrThrow } from '../core/validation';
import { DEFINITION, type Definition } from '../workflow/definitions';
import type { Workflow } from '../workflow/types';

export interface InterruptOptions {
  /** The step's name. */
  step: string;
  /**
   * `before` (the default): the step's callback does not run. `after`: a `step.write` has committed, or a
   * `step.call` has had its effect but its result is lost, so it is called again with the same key.
   */
  when?: 'before' | 'after';
}

type StepCallback = (context: unknown) => unknown;
type StepMethod = (name: string, work: StepCallback, options?: unknown) => Promise<unknown>;
type StepMethods = Record<'call' | 'write', StepMethod>;

const argumentsSchema = z.object({
  workflow: z
    .custom<{ [DEFINITION]: Definition }>(
      (value) => DEFINITION in Object(value),
      'must be what once.workflow returned',
    )
    .transform((workflow) => workflow[DEFINITION]),
  options: z.strictObject({ step: z.string(), when: z.enum(['before', 'after']).default('before') }),
  run: callback(),
});

/**
 * Calls `run`, which runs or resumes `workflow`, and stops the first execution that reaches `options.step`. As in a
 * crash, the workflow's function does not continue, not even in `catch` or `finally`. Rejects if the step did not run.
 *
 * @example
 * await interruptWorkflow(checkout, { step: 'pay', when: 'after' }, () => checkout.run(cart, { requestId }));
 * await makeDue(once);
 * await checkout.resume();
 */
export async function interruptWorkflow<Input, Result, Schemas>(
  workflow: Workflow<Input, Result, Schemas>,
  options: InterruptOptions,
  run: () => unknown,
): Promise<void> {
  const {
    workflow: definition,
    options: { step: stepName, when },
  } = parseOrThrow(argumentsSchema, { workflow, options, run });
  const { body } = definition;
  const interruption = new Error(
    `interruptWorkflow stopped ${definition.name} ${when} the step ${stepName}.`,
  );
  let hasFired = false;

  definition.body = (input, step) => {
    const methods = step as StepMethods;
    const stopped = Promise.withResolvers<never>();

    const wrapMethod =
      (kind: keyof StepMethods): StepMethod =>
      (name, work, stepOptions) => {
        if (name !== stepName) return methods[kind](name, work, stepOptions);
        let isInterrupted = false;
        // A replayed step does not run its callback, and so is not interrupted.
        const interruptedWork: StepCallback = async (context) => {
          const result = when === 'after' || hasFired ? await work(context) : undefined;
          if (hasFired) return result;
          hasFired = isInterrupted = true;
          if (when === 'after' && kind === 'write') return result;
          throw interruption;
        };
        return methods[kind](name, interruptedWork, stepOptions).finally(() => {
          if (!isInterrupted) return;
          stopped.reject(interruption);
          // Never settles, so that the function cannot handle the interruption.
          return new Promise(() => {});
        });
      };

    const wrappedStep = { ...methods, call: wrapMethod('call'), write: wrapMethod('write') };
    return Promise.race([stopped.promise, body(input, wrappedStep)]);
  };

  const cause = await Promise.try(run).then(
    () => undefined,
    (error: unknown) => error,
  );
  definition.body = body;
  if (!hasFired) {
    throw new Error(`${definition.name} was not interrupted: it did not run the step ${stepName}.`, {
      cause,
    });
  }
}
