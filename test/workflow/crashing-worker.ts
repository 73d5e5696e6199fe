// Resumes the workflows named `fragile`. The request `poison` kills the process.
import { setTimeout as delay } from 'node:timers/promises';
import { createOnce } from '../../src';
import { createClient } from '../support/create-client';
import { schema } from '../support/environment';

const once = createOnce({ prisma: createClient(process.argv[2], { schema }) });
const workflow = once.workflow('fragile', (_, step) =>
  step.call('pay', () => (step.requestId === 'poison' ? process.kill(process.pid, 'SIGKILL') : delay(100))),
);
void workflow.resume().then(() => process.exit(0));
