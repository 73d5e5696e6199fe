import { wholeNumber } from '../../src/next';

const schema = wholeNumber({ min: 1, max: 99 });
const getMessages = (text: unknown) => schema.safeParse(text).error?.issues.map(({ message }) => message);

test.each([
  ['7', 7],
  [' 99 ', 99],
  ['01', 1],
])('%j is parsed as %d', (text, count) => expect(schema.parse(text)).toBe(count));

test.each(['1.000', '1,000', '1 000', '1.0', '1e1', '0x10', '', 'two', undefined])(
  '%j is rejected as not an integer',
  (text) => {
    expect(getMessages(text)).toEqual(['Enter a whole number in digits, with no point or comma.']);
  },
);

test.each([
  ['0', 'Enter 1 or more.'],
  ['-3', 'Enter 1 or more.'],
  ['100', 'Enter 99 or less.'],
  ['9'.repeat(400), 'Enter 99 or less.'],
])('the message for an out-of-range number states the limit (%#)', (text, message) =>
  expect(getMessages(text)).toEqual([message]),
);
