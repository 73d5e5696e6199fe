CREATE TABLE "OnceLock" (
    "keyHash" TEXT NOT NULL,
    "version" BIGINT NOT NULL,
    "lockedAt" TIMESTAMP(3) NOT NULL,

    CONSTRAINT "OnceLock_pkey" PRIMARY KEY ("keyHash")
);

CREATE INDEX "OnceLock_lockedAt_idx" ON "OnceLock"("lockedAt");

-- Writes to these two tables wait while an index is built. To avoid that, create both CONCURRENTLY beforehand.

CREATE INDEX IF NOT EXISTS "OutboxMessage_state_topic_availableAt_idx" ON "OutboxMessage"("state", "topic", "availableAt");

CREATE INDEX IF NOT EXISTS "IdempotencyRecord_scope_createdAt_idx" ON "IdempotencyRecord"("scope", "createdAt");

CREATE TABLE "OnceWorkflow" (
    "id" UUID NOT NULL,
    "name" TEXT NOT NULL,
    "requestId" TEXT NOT NULL,
    "scope" TEXT NOT NULL,
    "state" TEXT NOT NULL,
    "input" TEXT,
    "blockedStep" TEXT,
    "lastError" TEXT,
    "cancelReason" TEXT,
    "createdAt" TIMESTAMP(3) NOT NULL,
    "endedAt" TIMESTAMP(3),
    "availableAt" TIMESTAMP(3) NOT NULL,
    "attempts" INTEGER NOT NULL,
    "reportedAttempts" INTEGER NOT NULL,
    "leaseId" UUID,
    "callWindowStartedAt" TIMESTAMP(3) NOT NULL,
    "keySeed" UUID NOT NULL,
    "sourceHash" TEXT,
    "importedResultCount" INTEGER,
    "version" BIGINT NOT NULL,

    CONSTRAINT "OnceWorkflow_pkey" PRIMARY KEY ("id")
);

CREATE INDEX "OnceWorkflow_state_name_availableAt_idx" ON "OnceWorkflow"("state", "name", "availableAt");

CREATE INDEX "OnceWorkflow_requestId_idx" ON "OnceWorkflow"("requestId");

CREATE INDEX "OnceWorkflow_scope_idx" ON "OnceWorkflow"("scope");

CREATE INDEX "OnceWorkflow_endedAt_idx" ON "OnceWorkflow"("endedAt");

CREATE TABLE "OnceWorkflowStep" (
    "workflowId" UUID NOT NULL,
    "name" TEXT NOT NULL,
    "kind" TEXT NOT NULL,
    "state" TEXT NOT NULL,
    "result" TEXT,
    "idempotencyKey" UUID,
    "attempts" INTEGER NOT NULL,
    "startedAt" TIMESTAMP(3),
    "completedAt" TIMESTAMP(3),
    "position" INTEGER,
    "startedAfter" INTEGER NOT NULL,

    CONSTRAINT "OnceWorkflowStep_pkey" PRIMARY KEY ("workflowId", "name")
);

CREATE TABLE "OnceSetting" (
    "name" TEXT NOT NULL,
    "value" TEXT NOT NULL,

    CONSTRAINT "OnceSetting_pkey" PRIMARY KEY ("name")
);

-- Idempotency keys derive from this id, so it must exist before the first workflow and never change.
INSERT INTO "OnceSetting" ("name", "value") VALUES ('installationId', gen_random_uuid()::text) ON CONFLICT DO NOTHING;
