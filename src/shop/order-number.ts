import { hash } from 'node:crypto';

const BASE64 = 'ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/';
/** Without I, L and O, which resemble digits, and without U, to avoid obscenities. */
const ALPHABET = '0123456789ABCDEFGHJKMNPQRSTVWXYZ';

const insertHyphens = (text: string): string => `${text.slice(0, 4)}-${text.slice(4, 8)}-${text.slice(8)}`;

/**
 * 60 bits of the id's digest, so that one number reveals nothing about another or about the id. On a
 * collision, the unique index rejects the order, and the next attempt has another id.
 *
 * The migrations do the same in SQL for older orders, so this must never change.
 */
export function deriveOrderNumber(id: string): string {
  const digest = hash('sha256', id, 'base64');
  let text = '';
  for (let index = 0; index < 12; index++) text += ALPHABET[BASE64.indexOf(digest[index]!) % 32];
  return insertHyphens(text);
}

/** Converts a number that a person typed to its stored form. */
export function normalizeOrderNumber(typed: string): string {
  return insertHyphens(typed.toUpperCase().replace(/[\s-]/g, '').replaceAll('O', '0').replace(/[IL]/g, '1'));
}
