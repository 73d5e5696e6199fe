// The initial handshake packet, which a MySQL or MariaDB server sends as soon as a client connects.
const PROTOCOL_VERSION = 10;
const CLIENT_SSL = 0x0800;

/** Returns the length of the first packet, header included, or `undefined` if the header is incomplete. */
export function readPacketLength(bytes: Buffer): number | undefined {
  return bytes.length < 4 ? undefined : 4 + bytes.readUIntLE(0, 3);
}

/** A server that rejects the connection sends an error packet instead, which is not a greeting. */
export function isGreeting(packet: Buffer): boolean {
  return packet[4] === PROTOCOL_VERSION && getCapabilitiesOffset(packet) + 2 <= packet.length;
}

/** The connection id follows the null-terminated server version. */
export function readConnectionId(greeting: Buffer): number {
  return greeting.readUInt32LE(greeting.indexOf(0, 5) + 1);
}

export function offersTls(packet: Buffer): boolean {
  return isGreeting(packet) && (packet.readUInt16LE(getCapabilitiesOffset(packet)) & CLIENT_SSL) !== 0;
}

export function removeTlsOffer(greeting: Buffer): void {
  const offset = getCapabilitiesOffset(greeting);
  greeting.writeUInt16LE(greeting.readUInt16LE(offset) & ~CLIENT_SSL, offset);
}

/** Skips the server version's terminator (1 byte), the connection id (4), the first scramble (8) and a filler (1). */
function getCapabilitiesOffset(greeting: Buffer): number {
  return greeting.indexOf(0, 5) + 14;
}
