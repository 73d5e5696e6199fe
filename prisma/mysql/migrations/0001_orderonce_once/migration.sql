-- The binary collation keeps keys such as "aB" and "Ab" apart.

CREATE TABLE `IdempotencyRecord` (
    `requestId` VARCHAR(255) NOT NULL,
    `operation` VARCHAR(255) NOT NULL,
    `scope` VARCHAR(255) NOT NULL,
    `state` VARCHAR(16) NOT NULL,
    `applied` BOOLEAN NOT NULL,
    `outcome` MEDIUMTEXT NULL,
    `requestHash` VARCHAR(80) NULL,
    `createdAt` DATETIME(3) NOT NULL,

    INDEX `IdempotencyRecord_state_createdAt_idx`(`state`, `createdAt`),
    PRIMARY KEY (`requestId`, `operation`, `scope`)
) ENGINE = InnoDB DEFAULT CHARACTER SET utf8mb4 COLLATE utf8mb4_bin;

CREATE TABLE `OutboxMessage` (
    `id` CHAR(36) NOT NULL,
    `topic` VARCHAR(255) NOT NULL,
    `payload` MEDIUMTEXT NOT NULL,
    `state` VARCHAR(16) NOT NULL,
    `attempts` INTEGER NOT NULL,
    `lastError` VARCHAR(1000) NULL,
    `requestId` VARCHAR(255) NOT NULL,
    `scope` VARCHAR(255) NOT NULL,
    `createdAt` DATETIME(3) NOT NULL,
    `availableAt` DATETIME(3) NOT NULL,
    `leaseId` CHAR(36) NULL,

    INDEX `OutboxMessage_state_availableAt_idx`(`state`, `availableAt`),
    INDEX `OutboxMessage_requestId_idx`(`requestId`),
    PRIMARY KEY (`id`)
) ENGINE = InnoDB DEFAULT CHARACTER SET utf8mb4 COLLATE utf8mb4_bin;

ALTER TABLE `IdempotencyRecord` ADD CONSTRAINT `IdempotencyRecord_state_check`
    CHECK (`state` IN ('answered', 'pruned', 'abandoned'));

ALTER TABLE `IdempotencyRecord` ADD CONSTRAINT `IdempotencyRecord_hash_check`
    CHECK (`state` = 'abandoned' OR `requestHash` IS NOT NULL);

ALTER TABLE `OutboxMessage` ADD CONSTRAINT `OutboxMessage_state_check`
    CHECK (`state` IN ('pending', 'delivered', 'dead'));
