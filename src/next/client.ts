'use client';

// A separate entry point, so that the browser bundle includes no server code.
export type { FormState, FormValues } from '../client/form-state';
export { OnceForm, StartAgain, type OnceFormProps, type StartAgainProps } from './once-form';
export type { FormAction, OnceAction } from './protocol';
export type { OnceFormOptions } from './use-action-session';
export { useOnceAction, type OnceActionState } from './use-once-action';
export { useOnceForm, type OnceFormState } from './use-once-form';
