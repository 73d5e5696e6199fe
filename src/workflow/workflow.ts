import { z } from 'zod';
import { assertOutsideCallback } from '../transaction/callback';
import { isOrderOnceError, OrderOnceError } from '../core/errors';
import { parse } from '../core/validation';
import type { AnyOutcome } from '../core/results';
import { checkScope, createInvalidOutcome, createRequest, requestOptions } from '../idempotency/request';
import { hashedText, storedText } from '../core/serialization';
import { createDefinition, DEFINITION, type Definition, type DefinitionSite } from './definitions';
import { executeWorkflow } from './execute';
import { Journal } from './journal';
import { resolveCall } from './operations';
import { resumeWorkflows } from './resume';
import type { Workflow } from './types';

const runOptions = requestOptions.omit({ storeRefusal: true });
const hashedInput = z.object({ input: hashedText });
const storedInput = z.object({ input: storedText });

export function defineWorkflow(options: object, site: DefinitionSite): Workflow<unknown, unknown> {
  const definition = createDefinition(options, site);
  const workflow: Workflow<unknown, unknown> = {
    name: definition.name,
    run: (input, options) => runWorkflow(definition, input, options) as Promise<never>,
    resume: (options) => resumeWorkflows(definition, options),
    resolve: (id, step, value) => resolveCall(definition, { id, step, value }),
  };
  return Object.assign(workflow, { [DEFINITION]: definition });
}

async function runWorkflow(
  definition: Definition,
  input: unknown,
  rawOptions: unknown = {},
): Promise<AnyOutcome> {
  const manager = definition.getManager();
  const options = checkScope(manager.settings, parse(runOptions, rawOptions));
  if (!options.ok) return createInvalidOutcome(options.error, rawOptions);
  const hashed = parse(hashedInput, { input });
  if (!hashed.ok) return createInvalidOutcome(hashed.error, rawOptions);
  const stored = parse(storedInput, { input });
  if (!stored.ok) return createInvalidOutcome(stored.error, rawOptions);
  const request = createRequest(definition.name, hashed.value.input, options.value);
  const { requestId } = request.id;
  assertOutsideCallback(definition.name, requestId);

  try {
    const start = { request, input: stored.value.input, sourceHash: definition.sourceHash };
    return await executeWorkflow(definition, new Journal(manager, request.id, start), options.value.signal);
  } catch (error) {
    // The record has not been read, and an earlier call with this requestId may have begun the workflow.
    if (!isOrderOnceError(error) || error.code !== 'overloaded' || !options.value.requestId) throw error;
    const message = `${definition.name} is overloaded, and an earlier call may have begun it. Send requestId ${requestId} again later.`;
    throw new OrderOnceError('outcome_unknown', message, { requestId, cause: error });
  }
}
