-- The binary collation keeps keys such as "aB" and "Ab" apart.

BEGIN TRY

BEGIN TRAN;

CREATE TABLE [dbo].[Product] (
    [sku] NVARCHAR(255) COLLATE Latin1_General_100_BIN2 NOT NULL,
    [name] NVARCHAR(255) COLLATE Latin1_General_100_BIN2 NOT NULL,
    [priceMinor] BIGINT NOT NULL,
    [currency] NVARCHAR(3) NOT NULL,
    [active] BIT NOT NULL,
    CONSTRAINT [Product_pkey] PRIMARY KEY CLUSTERED ([sku])
);

CREATE TABLE [dbo].[StockLevel] (
    [sku] NVARCHAR(255) COLLATE Latin1_General_100_BIN2 NOT NULL,
    [location] NVARCHAR(255) COLLATE Latin1_General_100_BIN2 NOT NULL,
    [onHand] INT NOT NULL,
    [toShip] INT NOT NULL,
    [version] BIGINT NOT NULL,
    CONSTRAINT [StockLevel_pkey] PRIMARY KEY NONCLUSTERED ([sku],[location])
);

CREATE TABLE [dbo].[Order] (
    [id] NVARCHAR(36) COLLATE Latin1_General_100_BIN2 NOT NULL,
    [requestId] NVARCHAR(255) COLLATE Latin1_General_100_BIN2 NOT NULL,
    [status] NVARCHAR(16) COLLATE Latin1_General_100_BIN2 NOT NULL,
    [customerId] NVARCHAR(255) COLLATE Latin1_General_100_BIN2 NOT NULL,
    [customerName] NVARCHAR(255) COLLATE Latin1_General_100_BIN2,
    [customerEmail] NVARCHAR(255) COLLATE Latin1_General_100_BIN2,
    [totalMinor] BIGINT NOT NULL,
    [currency] NVARCHAR(3) NOT NULL,
    [location] NVARCHAR(255) COLLATE Latin1_General_100_BIN2 NOT NULL,
    [placedAt] DATETIME2 NOT NULL,
    [holdExpiresAt] DATETIME2,
    [fulfilledAt] DATETIME2,
    [cancelledAt] DATETIME2,
    [adjustments] NVARCHAR(max),
    [metadata] NVARCHAR(max),
    [scope] NVARCHAR(255) COLLATE Latin1_General_100_BIN2 NOT NULL,
    [version] BIGINT NOT NULL,
    CONSTRAINT [Order_pkey] PRIMARY KEY CLUSTERED ([id])
);

CREATE TABLE [dbo].[OrderLine] (
    [orderId] NVARCHAR(36) COLLATE Latin1_General_100_BIN2 NOT NULL,
    [sku] NVARCHAR(255) COLLATE Latin1_General_100_BIN2 NOT NULL,
    [name] NVARCHAR(255) COLLATE Latin1_General_100_BIN2 NOT NULL,
    [unitPriceMinor] BIGINT NOT NULL,
    [quantity] INT NOT NULL,
    [fulfilled] INT NOT NULL,
    [cancelled] INT NOT NULL,
    [returned] INT NOT NULL,
    CONSTRAINT [OrderLine_pkey] PRIMARY KEY CLUSTERED ([orderId],[sku])
);

CREATE TABLE [dbo].[StockMovement] (
    [id] BIGINT NOT NULL IDENTITY(1,1),
    [requestId] NVARCHAR(255) COLLATE Latin1_General_100_BIN2 NOT NULL,
    [kind] NVARCHAR(16) COLLATE Latin1_General_100_BIN2 NOT NULL,
    [sku] NVARCHAR(255) COLLATE Latin1_General_100_BIN2 NOT NULL,
    [location] NVARCHAR(255) COLLATE Latin1_General_100_BIN2 NOT NULL,
    [delta] INT NOT NULL,
    [onHandAfter] INT NOT NULL,
    [orderId] NVARCHAR(36) COLLATE Latin1_General_100_BIN2,
    [reason] NVARCHAR(1000),
    [reference] NVARCHAR(1000),
    [createdAt] DATETIME2 NOT NULL,
    [scope] NVARCHAR(255) COLLATE Latin1_General_100_BIN2 NOT NULL,
    CONSTRAINT [StockMovement_pkey] PRIMARY KEY CLUSTERED ([id])
);

CREATE NONCLUSTERED INDEX [Order_requestId_idx] ON [dbo].[Order]([requestId]);

CREATE NONCLUSTERED INDEX [Order_customerId_id_idx] ON [dbo].[Order]([customerId], [id]);

CREATE NONCLUSTERED INDEX [Order_status_id_idx] ON [dbo].[Order]([status], [id]);

CREATE NONCLUSTERED INDEX [StockMovement_requestId_idx] ON [dbo].[StockMovement]([requestId]);

CREATE NONCLUSTERED INDEX [StockMovement_sku_id_idx] ON [dbo].[StockMovement]([sku], [id]);

CREATE NONCLUSTERED INDEX [StockMovement_orderId_idx] ON [dbo].[StockMovement]([orderId]);

ALTER TABLE [dbo].[StockLevel] ADD CONSTRAINT [StockLevel_sku_fkey] FOREIGN KEY ([sku]) REFERENCES [dbo].[Product]([sku]) ON DELETE NO ACTION ON UPDATE NO ACTION;

ALTER TABLE [dbo].[OrderLine] ADD CONSTRAINT [OrderLine_orderId_fkey] FOREIGN KEY ([orderId]) REFERENCES [dbo].[Order]([id]) ON DELETE NO ACTION ON UPDATE NO ACTION;

ALTER TABLE [dbo].[OrderLine] ADD CONSTRAINT [OrderLine_sku_fkey] FOREIGN KEY ([sku]) REFERENCES [dbo].[Product]([sku]) ON DELETE NO ACTION ON UPDATE NO ACTION;

ALTER TABLE [dbo].[StockMovement] ADD CONSTRAINT [StockMovement_sku_location_fkey] FOREIGN KEY ([sku], [location]) REFERENCES [dbo].[StockLevel]([sku],[location]) ON DELETE NO ACTION ON UPDATE NO ACTION;

ALTER TABLE [dbo].[StockMovement] ADD CONSTRAINT [StockMovement_orderId_fkey] FOREIGN KEY ([orderId]) REFERENCES [dbo].[Order]([id]) ON DELETE NO ACTION ON UPDATE NO ACTION;

ALTER TABLE [dbo].[Product] ADD CONSTRAINT [Product_price_check]
    CHECK ([priceMinor] BETWEEN 0 AND 9007199254740991);

ALTER TABLE [dbo].[StockLevel] ADD CONSTRAINT [StockLevel_counts_check]
    CHECK ([onHand] >= 0 AND [toShip] >= 0 AND [onHand] <= 2147483647 - [toShip]);

ALTER TABLE [dbo].[Order] ADD CONSTRAINT [Order_status_check]
    CHECK ([status] IN ('pending', 'placed', 'fulfilled', 'cancelled'));

ALTER TABLE [dbo].[Order] ADD CONSTRAINT [Order_total_check]
    CHECK ([totalMinor] BETWEEN 0 AND 9007199254740991);

ALTER TABLE [dbo].[Order] ADD CONSTRAINT [Order_hold_check]
    CHECK ([status] <> 'pending' OR [holdExpiresAt] IS NOT NULL);

ALTER TABLE [dbo].[OrderLine] ADD CONSTRAINT [OrderLine_amounts_check]
    CHECK ([quantity] > 0 AND [unitPriceMinor] >= 0);

ALTER TABLE [dbo].[OrderLine] ADD CONSTRAINT [OrderLine_open_check]
    CHECK ([fulfilled] >= 0 AND [cancelled] >= 0 AND [fulfilled] <= [quantity] - [cancelled]);

ALTER TABLE [dbo].[OrderLine] ADD CONSTRAINT [OrderLine_returned_check]
    CHECK ([returned] BETWEEN 0 AND [fulfilled]);

ALTER TABLE [dbo].[StockMovement] ADD CONSTRAINT [StockMovement_kind_check]
    CHECK ([kind] IN ('receipt', 'order', 'cancellation', 'release', 'return', 'adjustment', 'count', 'transfer'));

ALTER TABLE [dbo].[StockMovement] ADD CONSTRAINT [StockMovement_counts_check]
    CHECK ([delta] <> 0 AND [onHandAfter] >= 0);

COMMIT TRAN;

END TRY
BEGIN CATCH

IF @@TRANCOUNT > 0
BEGIN
    ROLLBACK TRAN;
END;
THROW

END CATCH
