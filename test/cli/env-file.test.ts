import { loadEnvFiles } from '../../src/cli/project/config';
import { createProject } from './project';

const URL = 'postgresql://ana:s3cret@localhost/shop?schema=sales';

afterEach(() => {
  for (const name of ['SAMPLE_URL', 'SAMPLE_HOST']) delete process.env[name];
});

test.each([
  ['a byte order mark', `\uFEFFSAMPLE_URL=${URL}`],
  ['CRLF', `# Local\r\nSAMPLE_URL=${URL}\r\nSAMPLE_HOST=x\r\n`],
  ['double quotes and a comment', `SAMPLE_URL = "${URL}" # it's local`],
  ['single quotes', `SAMPLE_URL='${URL}'`],
  ['export', `export SAMPLE_URL="${URL}"`],
  ['an empty value with a trailing space before it', `SAMPLE_HOST= \r\nSAMPLE_URL=${URL}`],
  [
    'a reference to a later variable',
    `SAMPLE_URL=${URL.replace('localhost', '${SAMPLE_HOST}')}\nSAMPLE_HOST=localhost`,
  ],
])('a .env file with %s sets the URL', (_, text) => {
  loadEnvFiles([createProject({ '.env': text }).directory]);
  expect(process.env.SAMPLE_URL).toBe(URL);
});
