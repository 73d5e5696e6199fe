-- The binary collation keeps keys such as "aB" and "Ab" apart.

BEGIN TRY

BEGIN TRAN;

CREATE TABLE [dbo].[IdempotencyRecord] (
    [requestId] NVARCHAR(255) COLLATE Latin1_General_100_BIN2 NOT NULL,
    [operation] NVARCHAR(255) COLLATE Latin1_General_100_BIN2 NOT NULL,
    [scope] NVARCHAR(255) COLLATE Latin1_General_100_BIN2 NOT NULL,
    [state] NVARCHAR(16) COLLATE Latin1_General_100_BIN2 NOT NULL,
    [applied] BIT NOT NULL,
    [outcome] NVARCHAR(max),
    [requestHash] NVARCHAR(80),
    [createdAt] DATETIME2 NOT NULL,
    CONSTRAINT [IdempotencyRecord_pkey] PRIMARY KEY NONCLUSTERED ([requestId],[operation],[scope])
);

CREATE TABLE [dbo].[OutboxMessage] (
    [id] NVARCHAR(36) COLLATE Latin1_General_100_BIN2 NOT NULL,
    [topic] NVARCHAR(255) COLLATE Latin1_General_100_BIN2 NOT NULL,
    [payload] NVARCHAR(max) NOT NULL,
    [state] NVARCHAR(16) COLLATE Latin1_General_100_BIN2 NOT NULL,
    [attempts] INT NOT NULL,
    [lastError] NVARCHAR(1000),
    [requestId] NVARCHAR(255) COLLATE Latin1_General_100_BIN2 NOT NULL,
    [scope] NVARCHAR(255) COLLATE Latin1_General_100_BIN2 NOT NULL,
    [createdAt] DATETIME2 NOT NULL,
    [availableAt] DATETIME2 NOT NULL,
    [leaseId] NVARCHAR(36) COLLATE Latin1_General_100_BIN2,
    CONSTRAINT [OutboxMessage_pkey] PRIMARY KEY CLUSTERED ([id])
);

CREATE NONCLUSTERED INDEX [IdempotencyRecord_state_createdAt_idx] ON [dbo].[IdempotencyRecord]([state], [createdAt]);

CREATE NONCLUSTERED INDEX [OutboxMessage_state_availableAt_idx] ON [dbo].[OutboxMessage]([state], [availableAt]);

CREATE NONCLUSTERED INDEX [OutboxMessage_requestId_idx] ON [dbo].[OutboxMessage]([requestId]);

ALTER TABLE [dbo].[IdempotencyRecord] ADD CONSTRAINT [IdempotencyRecord_state_check]
    CHECK ([state] IN ('answered', 'pruned', 'abandoned'));

ALTER TABLE [dbo].[IdempotencyRecord] ADD CONSTRAINT [IdempotencyRecord_hash_check]
    CHECK ([state] = 'abandoned' OR [requestHash] IS NOT NULL);

ALTER TABLE [dbo].[OutboxMessage] ADD CONSTRAINT [OutboxMessage_state_check]
    CHECK ([state] IN ('pending', 'delivered', 'dead'));

COMMIT TRAN;

END TRY
BEGIN CATCH

IF @@TRANCOUNT > 0
BEGIN
    ROLLBACK TRAN;
END;
THROW

END CATCH
