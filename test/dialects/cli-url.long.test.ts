import { createProject, createSchema } from '../cli/project';
import { provider, proxyTest, useDatabase } from '../support/database';

const staging = provider === 'postgresql' ? 'staging' : undefined;
const db = useDatabase({ schema: staging });
const project = createProject({ 'prisma/schema.prisma': createSchema(provider) });

beforeAll(() => project.orderonce('init', '--only', 'once'));

async function showRequest(url: string) {
  project.write('.env', `DATABASE_URL=${url}`);
  return JSON.parse((await project.orderonce('show', 'first', '--json')).stdout);
}

proxyTest('the CLI reads the schema that the application wrote to, from a URL in quotes', async () => {
  await db.once().run({ operation: 'signup', input: null, requestId: 'first' }, () => true);
  const url = new URL(db.url);
  url.searchParams.set('schema', 'staging');
  // dotenv strips only the outer pair of quotes.
  expect(await showRequest(`'"${url}"'`)).toMatchObject({ records: [{ operation: 'signup' }] });
});

proxyTest('the CLI refuses the URLs that poolConfig refuses', async () => {
  const url = new URL(db.url);
  url.searchParams.set('useSSL', 'true');
  expect(await showRequest(url.href)).toEqual({ ok: false, error: expect.stringContaining('useSSL') });
});
