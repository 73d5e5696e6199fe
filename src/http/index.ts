export { routeHandler, type RouteHandlerOptions } from './route-handler';
export type { Schema } from './schema';
export type { ScopedRequest } from './scoped-request';
export { createCronHandler, type CronHandlerOptions } from './cron-handler';
