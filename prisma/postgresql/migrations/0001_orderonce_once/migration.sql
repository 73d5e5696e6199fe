-- Keys use the "C" collation: they sort by their bytes, whatever the locale.

CREATE TABLE "IdempotencyRecord" (
    "requestId" TEXT COLLATE "C" NOT NULL,
    "operation" TEXT COLLATE "C" NOT NULL,
    "scope" TEXT COLLATE "C" NOT NULL,
    "state" TEXT COLLATE "C" NOT NULL,
    "applied" BOOLEAN NOT NULL,
    "outcome" TEXT,
    "requestHash" TEXT,
    "createdAt" TIMESTAMP(3) NOT NULL,

    CONSTRAINT "IdempotencyRecord_pkey" PRIMARY KEY ("requestId","operation","scope")
);

CREATE TABLE "OutboxMessage" (
    "id" UUID NOT NULL,
    "topic" TEXT NOT NULL,
    "payload" TEXT NOT NULL,
    "state" TEXT COLLATE "C" NOT NULL,
    "attempts" INTEGER NOT NULL,
    "lastError" TEXT,
    "requestId" TEXT COLLATE "C" NOT NULL,
    "scope" TEXT COLLATE "C" NOT NULL,
    "createdAt" TIMESTAMP(3) NOT NULL,
    "availableAt" TIMESTAMP(3) NOT NULL,
    "leaseId" UUID,

    CONSTRAINT "OutboxMessage_pkey" PRIMARY KEY ("id")
);

CREATE INDEX "IdempotencyRecord_state_createdAt_idx" ON "IdempotencyRecord"("state", "createdAt");

CREATE INDEX "OutboxMessage_state_availableAt_idx" ON "OutboxMessage"("state", "availableAt");

CREATE INDEX "OutboxMessage_requestId_idx" ON "OutboxMessage"("requestId");

ALTER TABLE "IdempotencyRecord" ADD CONSTRAINT "IdempotencyRecord_state_check"
    CHECK ("state" IN ('answered', 'pruned', 'abandoned'));

ALTER TABLE "IdempotencyRecord" ADD CONSTRAINT "IdempotencyRecord_hash_check"
    CHECK ("state" = 'abandoned' OR "requestHash" IS NOT NULL);

ALTER TABLE "OutboxMessage" ADD CONSTRAINT "OutboxMessage_state_check"
    CHECK ("state" IN ('pending', 'delivered', 'dead'));
