import type { FormState } from '../client/form-state';
import { getFormState, INITIAL_REQUEST } from '../client/state-machine';
import type { AnyAction, OnceAction } from './protocol';
import { useActionSession, type OnceFormOptions } from './use-action-session';

export type OnceActionState<Input, Value, Refused> = FormState<Value, Refused> & {
  /** Calls the action with the current request id. A network error resolves with the status `unknown`. */
  submit: (input: Input) => Promise<FormState<Value, Refused>>;
  /** Starts a new request. It has no effect while one is in flight. */
  reset: () => void;
};

/**
 * Calls a `createAction` from an event handler. The request id is saved in session storage; the input is not.
 *
 * @example
 * const action = useOnceAction(checkout, { name: 'checkout' });
 * return <button onClick={() => action.submit({ cartId })}>Order</button>;
 */
export function useOnceAction<Input, Value, Refused>(
  action: OnceAction<Input, Value, Refused>,
  options: OnceFormOptions,
): OnceActionState<Input, Value, Refused> {
  const { request, submit, reset } = useActionSession('useOnceAction', action as AnyAction, options);
  return {
    ...(getFormState(request ?? INITIAL_REQUEST) as FormState<Value, Refused>),
    submit: (input) =>
      submit({ input, data: new FormData(), values: {} }) as Promise<FormState<Value, Refused>>,
    reset,
  };
}
