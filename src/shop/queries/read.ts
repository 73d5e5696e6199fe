import type { ShopReader } from '../reads';

/** Runs `work` as one retried read. With `useSnapshot`, all of its statements see the same data. */
export type Read = <Result>(
  operation: string,
  work: (reader: ShopReader) => Promise<Result>,
  options?: { useSnapshot: boolean },
) => Promise<Result>;
