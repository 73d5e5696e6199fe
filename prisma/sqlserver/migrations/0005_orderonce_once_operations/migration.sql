BEGIN TRY

BEGIN TRAN;

-- 0004 looked these up by name alone, so in a second schema it created neither.

IF NOT EXISTS (SELECT 1 FROM sys.indexes WHERE name = 'IdempotencyRecord_state_scope_idx' AND object_id = OBJECT_ID('[dbo].[IdempotencyRecord]'))
CREATE NONCLUSTERED INDEX [IdempotencyRecord_state_scope_idx] ON [dbo].[IdempotencyRecord]([state], [scope]);

IF NOT EXISTS (SELECT 1 FROM sys.indexes WHERE name = 'OutboxMessage_state_scope_idx' AND object_id = OBJECT_ID('[dbo].[OutboxMessage]'))
CREATE NONCLUSTERED INDEX [OutboxMessage_state_scope_idx] ON [dbo].[OutboxMessage]([state], [scope]);

CREATE TABLE [dbo].[OnceLock] (
    [keyHash] NVARCHAR(64) COLLATE Latin1_General_100_BIN2 NOT NULL,
    [version] BIGINT NOT NULL,
    [lockedAt] DATETIME2 NOT NULL,
    CONSTRAINT [OnceLock_pkey] PRIMARY KEY CLUSTERED ([keyHash])
);

CREATE NONCLUSTERED INDEX [OnceLock_lockedAt_idx] ON [dbo].[OnceLock]([lockedAt]);

CREATE NONCLUSTERED INDEX [OutboxMessage_state_topic_availableAt_idx] ON [dbo].[OutboxMessage]([state], [topic], [availableAt]);

CREATE NONCLUSTERED INDEX [IdempotencyRecord_scope_createdAt_idx] ON [dbo].[IdempotencyRecord]([scope], [createdAt]);

CREATE TABLE [dbo].[OnceWorkflow] (
    [id] NVARCHAR(36) COLLATE Latin1_General_100_BIN2 NOT NULL,
    [name] NVARCHAR(255) COLLATE Latin1_General_100_BIN2 NOT NULL,
    [requestId] NVARCHAR(255) COLLATE Latin1_General_100_BIN2 NOT NULL,
    [scope] NVARCHAR(255) COLLATE Latin1_General_100_BIN2 NOT NULL,
    [state] NVARCHAR(16) COLLATE Latin1_General_100_BIN2 NOT NULL,
    [input] NVARCHAR(max),
    [blockedStep] NVARCHAR(255) COLLATE Latin1_General_100_BIN2,
    [lastError] NVARCHAR(1000),
    [cancelReason] NVARCHAR(1000),
    [createdAt] DATETIME2 NOT NULL,
    [endedAt] DATETIME2,
    [availableAt] DATETIME2 NOT NULL,
    [attempts] INT NOT NULL,
    [reportedAttempts] INT NOT NULL,
    [leaseId] NVARCHAR(36) COLLATE Latin1_General_100_BIN2,
    [callWindowStartedAt] DATETIME2 NOT NULL,
    [keySeed] NVARCHAR(36) COLLATE Latin1_General_100_BIN2 NOT NULL,
    [sourceHash] NVARCHAR(16) COLLATE Latin1_General_100_BIN2,
    [importedResultCount] INT,
    [version] BIGINT NOT NULL,
    CONSTRAINT [OnceWorkflow_pkey] PRIMARY KEY CLUSTERED ([id])
);

CREATE NONCLUSTERED INDEX [OnceWorkflow_state_name_availableAt_idx] ON [dbo].[OnceWorkflow]([state], [name], [availableAt]);

CREATE NONCLUSTERED INDEX [OnceWorkflow_requestId_idx] ON [dbo].[OnceWorkflow]([requestId]);

CREATE NONCLUSTERED INDEX [OnceWorkflow_scope_idx] ON [dbo].[OnceWorkflow]([scope]);

CREATE NONCLUSTERED INDEX [OnceWorkflow_endedAt_idx] ON [dbo].[OnceWorkflow]([endedAt]);

CREATE TABLE [dbo].[OnceWorkflowStep] (
    [workflowId] NVARCHAR(36) COLLATE Latin1_General_100_BIN2 NOT NULL,
    [name] NVARCHAR(255) COLLATE Latin1_General_100_BIN2 NOT NULL,
    [kind] NVARCHAR(16) COLLATE Latin1_General_100_BIN2 NOT NULL,
    [state] NVARCHAR(16) COLLATE Latin1_General_100_BIN2 NOT NULL,
    [result] NVARCHAR(max),
    [idempotencyKey] NVARCHAR(36) COLLATE Latin1_General_100_BIN2,
    [attempts] INT NOT NULL,
    [startedAt] DATETIME2,
    [completedAt] DATETIME2,
    [position] INT,
    [startedAfter] INT NOT NULL,
    CONSTRAINT [OnceWorkflowStep_pkey] PRIMARY KEY CLUSTERED ([workflowId],[name])
);

CREATE TABLE [dbo].[OnceSetting] (
    [name] NVARCHAR(32) COLLATE Latin1_General_100_BIN2 NOT NULL,
    [value] NVARCHAR(255) COLLATE Latin1_General_100_BIN2 NOT NULL,
    CONSTRAINT [OnceSetting_pkey] PRIMARY KEY CLUSTERED ([name])
);

-- Idempotency keys derive from this id, so it must exist before the first workflow and never change.
INSERT INTO [dbo].[OnceSetting] ([name], [value]) VALUES ('installationId', LOWER(CONVERT(NVARCHAR(36), NEWID())));

COMMIT TRAN;

END TRY
BEGIN CATCH

IF @@TRANCOUNT > 0
BEGIN
    ROLLBACK TRAN;
END;
THROW

END CATCH
