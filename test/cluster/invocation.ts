// One invocation of a serverless function: a new process with a pool of one, which orders a mug.
import { createShop } from '../../src';
import { createClient } from '../support/create-client';
import { getProvider } from '../support/create-database';
import { ORDER_MUG } from './mugs';

const [url, method, requestId] = process.argv.slice(2) as [string, keyof typeof ORDER_MUG, string];
const shop = createShop({ prisma: createClient(url, { size: 1 }), provider: getProvider(url) });
void ORDER_MUG[method](shop, { requestId }).then((outcome) =>
  process.stdout.write(JSON.stringify(outcome), () => process.exit(0)),
);
