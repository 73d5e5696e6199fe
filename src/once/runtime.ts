import { z } from 'zod';
import { parseOrThrow } from '../core/validation';
import { LOCKS } from '../idempotency/lock';
import { RECORDS } from '../idempotency/table';
import { MESSAGES } from '../outbox/table';
import { createClientGetter } from '../prisma/client';
import type { Table } from '../store/table';
import type { Client } from '../transaction/client';
import { createManagerGetter, type GetManager, type Settings } from '../transaction/manager';
import { SETTINGS, STEPS, WORKFLOWS } from '../workflow/tables';
import { onceOptions } from './options';

/** The record's table comes first: a dialect finds the schema by it. */
export const ONCE_TABLES: Table[] = [RECORDS, MESSAGES, LOCKS, WORKFLOWS, STEPS, SETTINGS];

/** The key under which a `Once` carries its runtime. */
export const RUNTIME = Symbol.for('orderonce.runtime');

/** What the shop, `createStock` and the worker build on. */
export interface Runtime {
  settings: Settings;
  /** For `ONCE_TABLES`. */
  getManager: GetManager;
  getClient(): Client;
}

export function createRuntime(options: unknown): Runtime {
  const { prisma, provider, ...settings } = parseOrThrow(onceOptions, options);
  const getClient = createClientGetter(prisma, provider);
  try {
    // Installs query routing, which must precede any query that the application builds for a later callback.
    getClient();
  } catch {
    // A proxy may have no client outside a request. Any other error is thrown again by the first call.
  }
  return { settings, getClient, getManager: createManagerGetter(getClient, settings, ONCE_TABLES) };
}

/** Validates a `once` option, and returns its runtime. */
export const onceRuntime = z
  .custom<{ [RUNTIME]: Runtime }>(
    (once) => RUNTIME in Object(once),
    'must be what createOnce returned, or shop.once',
  )
  .transform((once) => once[RUNTIME]);
