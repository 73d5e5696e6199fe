import { createWorker } from 'orderonce';
import { shop } from '@/lib/shop';
import { browserCheckout } from './browser-checkout';
import { cardCheckout } from './card-checkout';
import { escalateRefundFailure, sendRefund } from './refunds';

export const worker = createWorker({
  shop,
  handlers: { refund: sendRefund, 'refund.failed': escalateRefundFailure },
  workflows: [cardCheckout, browserCheckout],
});
