import { isPlainObject } from '../../core/json';
import { ORDER_STATUSES, type Order } from '../order';
import type { LineRow, OrderRow } from '../tables';

const PLACEHOLDER = '[erased]';
/** Next to one of these, a match is part of a longer word, id or address. */
const IDENTIFIER_CHARACTER = String.raw`[\p{L}\p{N}_@+\-]`;

/** One customer's names, emails and metadata, which it finds and removes in values of any shape. */
export class PersonalData {
  private readonly contacts = new Set<string>();
  private readonly metadataTexts = new Set<string>();
  /** The orders' other strings. They stay even if they match a contact, as for a customer named "USD". */
  private readonly preserved = new Set<unknown>(ORDER_STATUSES);
  private contactPattern?: RegExp;

  constructor(private readonly customerId: string) {}

  addRows(orders: OrderRow[], lines: LineRow[]): void {
    for (const { customerName, customerEmail, ...row } of orders) {
      this.addContacts(customerName, customerEmail);
      this.addRow(row);
    }
    for (const line of lines) this.addRow(line);
  }

  /** Release 0.2.0 erased the rows and not these copies, which may therefore be the only source. */
  addOrderCopies(value: unknown): void {
    if (isOrder(value) && value.customer.id === this.customerId) {
      this.addContacts(value.customer.name, value.customer.email);
      for (const holder of [value, ...value.lines])
        this.metadataTexts.add(JSON.stringify(Object(holder).metadata));
    } else if (typeof value === 'object' && value !== null) {
      for (const item of Object.values(value)) this.addOrderCopies(item);
    }
  }

  /** Returns `value` with this customer's data removed. A copy of another customer's order is left unchanged. */
  redactValue(value: unknown): unknown {
    if (typeof value === 'string') return this.redactString(value);
    if (Array.isArray(value)) return value.map((item) => this.redactValue(item));
    if (!isPlainObject(value)) return value;
    if (isOrder(value) && value.customer.id !== this.customerId) return value;
    return Object.fromEntries(
      Object.entries(isOrder(value) ? eraseOrderCopy(value) : value).map(([key, item]) => [
        key.includes('@') ? this.redactText(key) : key,
        key === 'metadata' ? this.redactMetadata(item) : this.redactValue(item),
      ]),
    );
  }

  /** Replaces each name and email in `text`, in any letter case. */
  redactText(text: string): string {
    if (this.contacts.size === 0) return text;
    // Longest first, so that a name does not match only the start of an email.
    const compilePattern = (): RegExp => {
      const contacts = [...this.contacts].sort((a, b) => b.length - a.length).map(RegExp.escape);
      const boundary = IDENTIFIER_CHARACTER;
      return new RegExp(
        String.raw`(?<!${boundary}|\[(?=erased\]))(?:${contacts.join('|')})(?!${boundary})`,
        'giu',
      );
    };
    return text.replace((this.contactPattern ??= compilePattern()), PLACEHOLDER);
  }

  private redactString(text: string): string | null {
    if (this.preserved.has(text)) return text;
    const redacted = this.redactText(text);
    return redacted === PLACEHOLDER ? null : redacted;
  }

  /** In a row that Prisma returned, metadata is JSON text. */
  private redactMetadata(metadata: unknown): unknown {
    if (typeof metadata === 'string' && this.metadataTexts.has(metadata)) return null;
    return isPlainObject(metadata) && this.metadataTexts.has(JSON.stringify(metadata))
      ? {}
      : this.redactValue(metadata);
  }

  private addRow({ metadata, ...columns }: { metadata: string | null }): void {
    if (metadata) this.metadataTexts.add(metadata);
    for (const value of Object.values(columns)) this.preserved.add(value);
  }

  private addContacts(...contacts: unknown[]): void {
    for (const contact of contacts) if (typeof contact === 'string' && contact) this.contacts.add(contact);
    this.contactPattern = undefined;
  }
}

const isOrder = (value: unknown): value is Order =>
  isPlainObject(value) &&
  'totalMinor' in value &&
  'customer' in value &&
  isPlainObject(value.customer) &&
  'lines' in value &&
  Array.isArray(value.lines);

/** An application may have added or removed fields, and lines stored by 0.1.0 have no metadata. */
function eraseOrderCopy(order: Order): object {
  const eraseMetadata = <Holder>(holder: Holder): Holder =>
    isPlainObject(holder) && 'metadata' in holder ? { ...holder, metadata: {} } : holder;
  return eraseMetadata({
    ...order,
    customer: { ...order.customer, name: null, email: null },
    lines: order.lines.map(eraseMetadata),
  });
}
