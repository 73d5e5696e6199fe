import { formatError } from '../../src/core/error-text';

test('a long message does not displace the root cause', () => {
  const text = formatError(new Error('x'.repeat(5000), { cause: new Error('Root', { cause: 503 }) }));
  expect(text).toHaveLength(1000);
  expect(text).toMatch(/^x+\nCaused by: Root\nCaused by: 503$/);
});

test('a circular chain of causes is formatted once', () => {
  const error = new Error('Outer');
  error.cause = new Error('Inner', { cause: error });
  expect(formatError(error)).toBe('Outer\nCaused by: Inner');
});
