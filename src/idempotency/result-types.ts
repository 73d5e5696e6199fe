import type { Refusing } from './context';
import type { Outcome, RequestRefusal } from '../core/results';
import type { Storable } from '../core/serialization';

export type ValueOf<Result> = Result extends Refusing<unknown> ? never : Result extends void ? null : Result;
export type RefusalOf<Result> = Result extends Refusing<infer Refused> ? Refused : never;

/** Nothing, if the result can be stored. Otherwise an impossible type, so that the compiler prints the reason. */
export type CheckResult<Value> = [Value] extends [Storable<Value>]
  ? unknown
  : { 'The result may hold only JSON, Date, bigint, Decimal and Uint8Array: no Map, Set or function': never };

/** What `once.run` returns, for a callback that returns `Result`. */
export type RunOutcome<Result> = Outcome<ValueOf<Result>, RefusalOf<Result> | RequestRefusal>;
