// Runs in browsers: this directory imports neither React nor a Node API.
export type { FormState, FormValues } from './form-state';
export { createOnceFetch, type OnceFetch, type OnceFetchOptions, type OnceFetchState } from './once-fetch';
