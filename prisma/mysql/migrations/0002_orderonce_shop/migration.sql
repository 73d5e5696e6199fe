-- The binary collation keeps keys such as "aB" and "Ab" apart.

CREATE TABLE `Product` (
    `sku` VARCHAR(255) NOT NULL,
    `name` VARCHAR(255) NOT NULL,
    `priceMinor` BIGINT NOT NULL,
    `currency` CHAR(3) NOT NULL,
    `active` BOOLEAN NOT NULL,

    PRIMARY KEY (`sku`)
) ENGINE = InnoDB DEFAULT CHARACTER SET utf8mb4 COLLATE utf8mb4_bin;

CREATE TABLE `StockLevel` (
    `sku` VARCHAR(255) NOT NULL,
    `location` VARCHAR(255) NOT NULL,
    `onHand` INTEGER NOT NULL,
    `toShip` INTEGER NOT NULL,
    `version` BIGINT NOT NULL,

    PRIMARY KEY (`sku`, `location`)
) ENGINE = InnoDB DEFAULT CHARACTER SET utf8mb4 COLLATE utf8mb4_bin;

CREATE TABLE `Order` (
    `id` CHAR(36) NOT NULL,
    `requestId` VARCHAR(255) NOT NULL,
    `status` VARCHAR(16) NOT NULL,
    `customerId` VARCHAR(255) NOT NULL,
    `customerName` VARCHAR(255) NULL,
    `customerEmail` VARCHAR(255) NULL,
    `totalMinor` BIGINT NOT NULL,
    `currency` CHAR(3) NOT NULL,
    `location` VARCHAR(255) NOT NULL,
    `placedAt` DATETIME(3) NOT NULL,
    `holdExpiresAt` DATETIME(3) NULL,
    `fulfilledAt` DATETIME(3) NULL,
    `cancelledAt` DATETIME(3) NULL,
    `adjustments` MEDIUMTEXT NULL,
    `metadata` MEDIUMTEXT NULL,
    `scope` VARCHAR(255) NOT NULL,
    `version` BIGINT NOT NULL,

    INDEX `Order_requestId_idx`(`requestId`),
    INDEX `Order_customerId_id_idx`(`customerId`, `id`),
    INDEX `Order_status_id_idx`(`status`, `id`),
    PRIMARY KEY (`id`)
) ENGINE = InnoDB DEFAULT CHARACTER SET utf8mb4 COLLATE utf8mb4_bin;

CREATE TABLE `OrderLine` (
    `orderId` CHAR(36) NOT NULL,
    `sku` VARCHAR(255) NOT NULL,
    `name` VARCHAR(255) NOT NULL,
    `unitPriceMinor` BIGINT NOT NULL,
    `quantity` INTEGER NOT NULL,
    `fulfilled` INTEGER NOT NULL,
    `cancelled` INTEGER NOT NULL,
    `returned` INTEGER NOT NULL,

    INDEX `OrderLine_sku_idx`(`sku`),
    PRIMARY KEY (`orderId`, `sku`)
) ENGINE = InnoDB DEFAULT CHARACTER SET utf8mb4 COLLATE utf8mb4_bin;

CREATE TABLE `StockMovement` (
    `id` BIGINT NOT NULL AUTO_INCREMENT,
    `requestId` VARCHAR(255) NOT NULL,
    `kind` VARCHAR(16) NOT NULL,
    `sku` VARCHAR(255) NOT NULL,
    `location` VARCHAR(255) NOT NULL,
    `delta` INTEGER NOT NULL,
    `onHandAfter` INTEGER NOT NULL,
    `orderId` CHAR(36) NULL,
    `reason` VARCHAR(1000) NULL,
    `reference` VARCHAR(1000) NULL,
    `createdAt` DATETIME(3) NOT NULL,
    `scope` VARCHAR(255) NOT NULL,

    INDEX `StockMovement_requestId_idx`(`requestId`),
    INDEX `StockMovement_sku_id_idx`(`sku`, `id`),
    INDEX `StockMovement_orderId_idx`(`orderId`),
    INDEX `StockMovement_sku_location_idx`(`sku`, `location`),
    PRIMARY KEY (`id`)
) ENGINE = InnoDB DEFAULT CHARACTER SET utf8mb4 COLLATE utf8mb4_bin;

ALTER TABLE `StockLevel` ADD CONSTRAINT `StockLevel_sku_fkey` FOREIGN KEY (`sku`) REFERENCES `Product`(`sku`) ON DELETE NO ACTION ON UPDATE NO ACTION;

ALTER TABLE `OrderLine` ADD CONSTRAINT `OrderLine_orderId_fkey` FOREIGN KEY (`orderId`) REFERENCES `Order`(`id`) ON DELETE NO ACTION ON UPDATE NO ACTION;

ALTER TABLE `OrderLine` ADD CONSTRAINT `OrderLine_sku_fkey` FOREIGN KEY (`sku`) REFERENCES `Product`(`sku`) ON DELETE NO ACTION ON UPDATE NO ACTION;

ALTER TABLE `StockMovement` ADD CONSTRAINT `StockMovement_sku_location_fkey` FOREIGN KEY (`sku`, `location`) REFERENCES `StockLevel`(`sku`, `location`) ON DELETE NO ACTION ON UPDATE NO ACTION;

ALTER TABLE `StockMovement` ADD CONSTRAINT `StockMovement_orderId_fkey` FOREIGN KEY (`orderId`) REFERENCES `Order`(`id`) ON DELETE NO ACTION ON UPDATE NO ACTION;

ALTER TABLE `Product` ADD CONSTRAINT `Product_price_check`
    CHECK (`priceMinor` BETWEEN 0 AND 9007199254740991);

ALTER TABLE `StockLevel` ADD CONSTRAINT `StockLevel_counts_check`
    CHECK (`onHand` >= 0 AND `toShip` >= 0 AND `onHand` <= 2147483647 - `toShip`);

ALTER TABLE `Order` ADD CONSTRAINT `Order_status_check`
    CHECK (`status` IN ('pending', 'placed', 'fulfilled', 'cancelled'));

ALTER TABLE `Order` ADD CONSTRAINT `Order_total_check`
    CHECK (`totalMinor` BETWEEN 0 AND 9007199254740991);

ALTER TABLE `Order` ADD CONSTRAINT `Order_hold_check`
    CHECK (`status` <> 'pending' OR `holdExpiresAt` IS NOT NULL);

ALTER TABLE `OrderLine` ADD CONSTRAINT `OrderLine_amounts_check`
    CHECK (`quantity` > 0 AND `unitPriceMinor` >= 0);

ALTER TABLE `OrderLine` ADD CONSTRAINT `OrderLine_open_check`
    CHECK (`fulfilled` >= 0 AND `cancelled` >= 0 AND `fulfilled` <= `quantity` - `cancelled`);

ALTER TABLE `OrderLine` ADD CONSTRAINT `OrderLine_returned_check`
    CHECK (`returned` BETWEEN 0 AND `fulfilled`);

ALTER TABLE `StockMovement` ADD CONSTRAINT `StockMovement_kind_check`
    CHECK (`kind` IN ('receipt', 'order', 'cancellation', 'release', 'return', 'adjustment', 'count', 'transfer'));

ALTER TABLE `StockMovement` ADD CONSTRAINT `StockMovement_counts_check`
    CHECK (`delta` <> 0 AND `onHandAfter` >= 0);
