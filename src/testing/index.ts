import { exemptDriversFromFakeTimers } from './fake-timers';

export { startTestDatabase, type TestDatabase, type TestDatabaseOptions } from './test-database';
export { startFaultProxy, type FaultProxy, type FaultProxyOptions } from './fault-proxy';
export type { Barrier, Fault, FaultOptions, Moment } from './fault-proxy';
export { interruptWorkflow, type InterruptOptions } from './interrupt-workflow';
export { makeDue, type MakeDueReport } from './make-due';
export type { Failure, Statement } from './proxy-connection';

// At import, because the database may have been started in another process, such as Jest's globalSetup.
exemptDriversFromFakeTimers();
