import { hash } from 'node:crypto';

export const hashString = (value: string): string => hash('sha256', value).slice(0, 32);

/**
 * Returns the id that follows a used one. It is derived, not random, so that every copy of the form (a second
 * tab, a page in the history) advances to the same id, and only one of them can take effect.
 */
export const getNextRequestId = (requestId: string): string => hashString(`after ${requestId}`);
