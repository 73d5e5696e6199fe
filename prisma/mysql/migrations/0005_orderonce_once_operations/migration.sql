CREATE TABLE `OnceLock` (
    `keyHash` VARCHAR(64) NOT NULL,
    `version` BIGINT NOT NULL,
    `lockedAt` DATETIME(3) NOT NULL,

    INDEX `OnceLock_lockedAt_idx`(`lockedAt`),
    PRIMARY KEY (`keyHash`)
) ENGINE = InnoDB DEFAULT CHARACTER SET utf8mb4 COLLATE utf8mb4_bin;

CREATE INDEX `OutboxMessage_state_topic_availableAt_idx` ON `OutboxMessage`(`state`, `topic`, `availableAt`);

CREATE INDEX `IdempotencyRecord_scope_createdAt_idx` ON `IdempotencyRecord`(`scope`, `createdAt`);

CREATE TABLE `OnceWorkflow` (
    `id` CHAR(36) NOT NULL,
    `name` VARCHAR(255) NOT NULL,
    `requestId` VARCHAR(255) NOT NULL,
    `scope` VARCHAR(255) NOT NULL,
    `state` VARCHAR(16) NOT NULL,
    `input` MEDIUMTEXT NULL,
    `blockedStep` VARCHAR(255) NULL,
    `lastError` VARCHAR(1000) NULL,
    `cancelReason` VARCHAR(1000) NULL,
    `createdAt` DATETIME(3) NOT NULL,
    `endedAt` DATETIME(3) NULL,
    `availableAt` DATETIME(3) NOT NULL,
    `attempts` INTEGER NOT NULL,
    `reportedAttempts` INTEGER NOT NULL,
    `leaseId` CHAR(36) NULL,
    `callWindowStartedAt` DATETIME(3) NOT NULL,
    `keySeed` CHAR(36) NOT NULL,
    `sourceHash` VARCHAR(16) NULL,
    `importedResultCount` INTEGER NULL,
    `version` BIGINT NOT NULL,

    INDEX `OnceWorkflow_state_name_availableAt_idx`(`state`, `name`, `availableAt`),
    INDEX `OnceWorkflow_requestId_idx`(`requestId`),
    INDEX `OnceWorkflow_scope_idx`(`scope`),
    INDEX `OnceWorkflow_endedAt_idx`(`endedAt`),
    PRIMARY KEY (`id`)
) ENGINE = InnoDB DEFAULT CHARACTER SET utf8mb4 COLLATE utf8mb4_bin;

CREATE TABLE `OnceWorkflowStep` (
    `workflowId` CHAR(36) NOT NULL,
    `name` VARCHAR(255) NOT NULL,
    `kind` VARCHAR(16) NOT NULL,
    `state` VARCHAR(16) NOT NULL,
    `result` MEDIUMTEXT NULL,
    `idempotencyKey` CHAR(36) NULL,
    `attempts` INTEGER NOT NULL,
    `startedAt` DATETIME(3) NULL,
    `completedAt` DATETIME(3) NULL,
    `position` INTEGER NULL,
    `startedAfter` INTEGER NOT NULL,

    PRIMARY KEY (`workflowId`, `name`)
) ENGINE = InnoDB DEFAULT CHARACTER SET utf8mb4 COLLATE utf8mb4_bin;

CREATE TABLE `OnceSetting` (
    `name` VARCHAR(32) NOT NULL,
    `value` VARCHAR(255) NOT NULL,

    PRIMARY KEY (`name`)
) ENGINE = InnoDB DEFAULT CHARACTER SET utf8mb4 COLLATE utf8mb4_bin;

-- Idempotency keys derive from this id, so it must exist before the first workflow and never change.
INSERT IGNORE INTO `OnceSetting` (`name`, `value`) VALUES ('installationId', UUID());
