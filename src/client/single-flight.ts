import { createFormState, type FormState } from './form-state';

/** Allows one submit at a time. */
export class SingleFlight<State extends FormState = FormState> {
  private current: { inputKey: string; result: Promise<State> } | undefined;

  get isRunning(): boolean {
    return this.current !== undefined;
  }

  /** A concurrent call shares the running call's result if `inputKey` is equal, and otherwise gets `pending`. */
  async run(inputKey: string, submit: () => Promise<State>): Promise<State | FormState<never, never>> {
    if (this.current)
      return this.current.inputKey === inputKey
        ? this.current.result
        : createFormState<never, never>({ status: 'pending' });
    this.current = { inputKey, result: submit() };
    try {
      return await this.current.result;
    } finally {
      this.current = undefined;
    }
  }
}
