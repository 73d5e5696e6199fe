import { createProject } from './project';

const project = createProject();

test('--help lists the commands, and each command has its own help', async () => {
  expect(await project.orderonce('--help')).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(/init[^]*audit[^]*prune[^]*show/),
  });
  expect((await project.orderonce('prune', '-h')).stdout).toContain('--older-than');
});

test.each([
  ['constructor', 'There is no command constructor'],
  ['init --force', "Unknown option '--force'"],
  ['init --only shop', '--only takes once'],
  ['init --prefix shop', '--prefix takes a capital'],
  ['init --prefix Abcdefghij0123456789x', '--prefix takes a capital'],
  ['init --prefix Shop --only once', 'leaves the shop out'],
  ['show', 'Usage: orderonce show <request id'],
  ['status --max-lag 5', '--max-lag takes a duration with a unit'],
  ['requests', '--scope is required'],
  ['workflows --limit 1e2', '--limit takes an integer from 1 to 500, not "1e2"'],
  ['workflows resume', 'There is no command workflows resume'],
  ['workflows cancel 1', '--reason is required'],
  ['dead-letters retry', "Pass either a dead letter's id or --topic"],
  ['prune', 'Pass either --older-than or --before'],
  ['prune --older-than 30', 'takes days or hours'],
  ['prune --before 2026-02-30', '--before takes a day'],
  ['prune --before 2999-01-01', 'in the future'],
])('`orderonce %s` exits with 2 and prints the reason', async (commandLine, message) => {
  expect(await project.orderonce(...commandLine.split(' '))).toEqual({
    code: 2,
    stdout: '',
    stderr: expect.stringContaining(message),
  });
});

test('a missing URL is reported with its variable name, also as JSON', async () => {
  const { code, stdout } = await project.orderonce('show', 'a', '--json');
  expect(code).toBe(3);
  expect(JSON.parse(stdout)).toEqual({ ok: false, error: expect.stringContaining('DATABASE_URL') });
});
