// What a once.run callback, a step and a workflow's function may produce, and how it is checked.
import { z } from 'zod';
import { OrderOnceError } from '../core/errors';
import { storedText } from '../core/serialization';
import { parse } from '../core/validation';

/** A value, or a refusal, as stored text. */
export interface StoredVerdict {
  ok: boolean;
  text: string;
}

/** What `refuse` returns. Thrown inside a transaction, it rolls that back. */
export class RefusalResult implements StoredVerdict {
  readonly ok = false;

  constructor(readonly text: string) {}
}

const refusalShape = z.object({ code: z.string(), message: z.string() });
const resultOutput = z.object({ result: storedText });
const refusalOutput = z.object({
  refusal: z
    .custom()
    .refine((value) => refusalShape.safeParse(value).success, 'must have a code and a message')
    .pipe(storedText),
});

/** Validates the output of one run of application code. */
export class CallbackOutput {
  private hasRefused = false;

  /** `onInvalid` is called with each error before it is thrown, since the application may catch it. */
  constructor(
    private readonly requestId: string,
    private readonly onInvalid?: (error: OrderOnceError) => void,
  ) {}

  readonly refuse = (refusal: unknown): RefusalResult => {
    this.hasRefused = true;
    return new RefusalResult(this.parse(refusalOutput, { refusal }).refusal);
  };

  /** Converts what the code returned. */
  toVerdict(result: unknown): StoredVerdict {
    if (result instanceof RefusalResult) return result;
    if (this.hasRefused) this.fail('The callback called refuse() but did not return what it gave');
    return { ok: true, text: this.parse(resultOutput, { result: result ?? null }).result };
  }

  parse<Schema extends z.ZodType>(schema: Schema, value: unknown): z.output<Schema> {
    const parsed = parse(schema, value);
    return parsed.ok ? parsed.value : this.fail(parsed.error.message);
  }

  fail(problem: string): never {
    const error = new OrderOnceError('invalid_result', `${problem}.`, { requestId: this.requestId });
    this.onInvalid?.(error);
    throw error;
  }
}
