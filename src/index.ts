export type { PrismaClientLike, TransactionClient } from './prisma/types';
export type { IsolationLevel, Provider } from './store/driver';
export type { FaultReason } from './core/faults';
export { poolConfig, type PoolConfig, type PoolOptions } from './dialects/pool-config';
export { isOrderOnceError, NonRetryableError, OrderOnceError, type OrderOnceErrorCode } from './core/errors';
export type { EnqueueOptions, Refusing, RunContext } from './idempotency/context';
export type { OnceOptions } from './once/options';
export type { OrderOnceEvent } from './core/telemetry';
export type { Json, JsonSafe } from './core/json';
export type { RequestId } from './idempotency/lookup';
export { createOnce, type Once } from './once/once';
export type { InvalidInput, Outcome, Refusal, RequestRefusal, Verdict } from './core/results';
export type { Page, PageQuery } from './core/pagination';
export type { PruneOptions, PruneReport } from './idempotency/prune';
export { GLOBAL_SCOPE, type RequestOptions, type Scope } from './idempotency/request';
export type { RunOutcome } from './idempotency/result-types';
export type { CallbackOptions, RunRequest } from './idempotency/run';
export type { AsJson, Storable, StoredValue } from './core/serialization';
export type {
  CallContext,
  ResumeOptions,
  ResumeReport,
  Step,
  Workflow,
  WorkflowCancelled,
  WorkflowDetails,
  WorkflowOptions,
  WorkflowRunOptions,
  WorkflowsQuery,
  WorkflowState,
  WorkflowStep,
  WorkflowSummary,
} from './workflow/types';
export type { RequestsQuery, RequestSummary } from './idempotency/list-requests';
export type { DeadLetter, DeadLetterQuery } from './once/dead-letters';
export type {
  Backlog,
  Status,
  StatusOptions,
  StatusProblem,
  TopicStatus,
  WorkflowStatus,
} from './once/status';
export type { ShopStatus } from './shop/status';
export type { Handlers, WorkerErrorContext, WorkerOptions } from './worker/options';
export type { WorkerReport } from './worker/run-state';
export { createWorker, type RunUntilIdleOptions, type Worker } from './worker/worker';
export type { DrainOptions, DrainReport } from './outbox/drain';
export type { OutboxHandler, OutboxMessage, Topics } from './outbox/message';
export type { Adjustment } from './shop/adjustments';
export type { AuditOptions, AuditReport } from './shop/audit';
export type { AuditProblem } from './shop/audit/state';
export type { OrderInput } from './shop/command';
export type {
  CommandInput,
  CommandName,
  CommandOutcome,
  CommandRefusal,
  CommandsWithin,
  CommandValue,
} from './shop/commands';
export type { AdjustStockInput } from './shop/commands/adjust-stock';
export type { CountStockInput } from './shop/commands/count-stock';
export type { PlaceOrderInput } from './shop/commands/place-order';
export type { ReceiveStockInput } from './shop/commands/receive-stock';
export type { ReturnOrderInput } from './shop/commands/return-order';
export type { SaveProductInput } from './shop/commands/save-product';
export type { TransferStockInput } from './shop/commands/transfer-stock';
export type { EraseCustomerInput, EraseReport } from './shop/erasure/erase-customer';
export type { OrderEvent, RefundEvent, ShopEvents, ShopTopic, StockEvent } from './shop/events';
export type { KeyedLine, Line, NewLine } from './shop/lines';
export type { Order, OrderLine, OrderStatus } from './shop/order';
export type { OrderChange, OrderLinesInput, RefundedChange } from './shop/order-change';
export type { LinePrice } from './shop/prices';
export type { Movement, MovementsQuery } from './shop/queries/movements';
export type { OrdersQuery } from './shop/queries/orders';
export type { ListedProduct, ProductsQuery } from './shop/queries/products';
export type { StockLevel, StockLevelsQuery } from './shop/queries/stock-levels';
export type { ReleaseOptions, ReleaseReport } from './shop/release-expired';
export { createShop, type Shop, type ShopOptions } from './shop/shop';
export type { MovementKind, Product, Stock, StockPolicy } from './shop/stock';
export {
  createStock,
  type PutRefusal,
  type StockChange,
  type StockColumn,
  type StockLine,
  type StockOptions,
  type StockWithin,
  type TakeRefusal,
} from './stock/stock';
