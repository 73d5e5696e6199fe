export type { FormState, FormValues } from '../client/form-state';
export type { Schema } from '../http/schema';
export type { ScopedRequest } from '../http/scoped-request';
export type { FormAction, OnceAction } from './protocol';
export { createAction, formAction, type FormActionOptions } from './server-action';
export { wholeNumber } from './whole-number';
