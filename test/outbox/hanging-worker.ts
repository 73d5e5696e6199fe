// An outbox worker that prints the ids of the messages it has leased, and never finishes them.
import { createOnce } from '../../src';
import { createClient } from '../support/create-client';
import { provider, schema } from '../support/environment';

const once = createOnce({ prisma: createClient(process.argv[2], { schema }), provider });
void once.drainOutbox(({ id }) => new Promise(() => console.log(id)), { topics: 'all' });
