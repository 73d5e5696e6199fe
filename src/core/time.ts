import { V7Generator } from 'uuidv7';

const generator = new V7Generator();

/** A UUIDv7 that carries the time `now`, and sorts after every earlier one of this process. */
export function createTimeOrderedId(now: string): string {
  return generator.generateOrResetWithTs(Date.parse(now)).toString();
}

/** The smallest id that `createTimeOrderedId` could return at `time`. */
export function getFirstIdAt(time: string): string {
  const hex = Date.parse(time).toString(16).padStart(12, '0');
  return `${hex.slice(0, 8)}-${hex.slice(8)}-0000-0000-000000000000`;
}
