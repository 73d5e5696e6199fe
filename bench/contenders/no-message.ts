import type { Contender } from '../workload';
import * as orderonce from './orderonce';

/** The baseline in a load with a message: the same shop with no events. */
export const start = (url: string): Contender => orderonce.start(url, { withMessage: false });
