-- Keys use the "C" collation: they sort by their bytes, whatever the locale.

CREATE TABLE "Product" (
    "sku" TEXT COLLATE "C" NOT NULL,
    "name" TEXT NOT NULL,
    "priceMinor" BIGINT NOT NULL,
    "currency" TEXT NOT NULL,
    "active" BOOLEAN NOT NULL,

    CONSTRAINT "Product_pkey" PRIMARY KEY ("sku")
);

CREATE TABLE "StockLevel" (
    "sku" TEXT COLLATE "C" NOT NULL,
    "location" TEXT COLLATE "C" NOT NULL,
    "onHand" INTEGER NOT NULL,
    "toShip" INTEGER NOT NULL,
    "version" BIGINT NOT NULL,

    CONSTRAINT "StockLevel_pkey" PRIMARY KEY ("sku","location")
);

CREATE TABLE "Order" (
    "id" UUID NOT NULL,
    "requestId" TEXT COLLATE "C" NOT NULL,
    "status" TEXT COLLATE "C" NOT NULL,
    "customerId" TEXT COLLATE "C" NOT NULL,
    "customerName" TEXT,
    "customerEmail" TEXT,
    "totalMinor" BIGINT NOT NULL,
    "currency" TEXT NOT NULL,
    "location" TEXT COLLATE "C" NOT NULL,
    "placedAt" TIMESTAMP(3) NOT NULL,
    "holdExpiresAt" TIMESTAMP(3),
    "fulfilledAt" TIMESTAMP(3),
    "cancelledAt" TIMESTAMP(3),
    "adjustments" TEXT,
    "metadata" TEXT,
    "scope" TEXT COLLATE "C" NOT NULL,
    "version" BIGINT NOT NULL,

    CONSTRAINT "Order_pkey" PRIMARY KEY ("id")
);

CREATE TABLE "OrderLine" (
    "orderId" UUID NOT NULL,
    "sku" TEXT COLLATE "C" NOT NULL,
    "name" TEXT NOT NULL,
    "unitPriceMinor" BIGINT NOT NULL,
    "quantity" INTEGER NOT NULL,
    "fulfilled" INTEGER NOT NULL,
    "cancelled" INTEGER NOT NULL,
    "returned" INTEGER NOT NULL,

    CONSTRAINT "OrderLine_pkey" PRIMARY KEY ("orderId","sku")
);

CREATE TABLE "StockMovement" (
    "id" BIGSERIAL NOT NULL,
    "requestId" TEXT COLLATE "C" NOT NULL,
    "kind" TEXT NOT NULL,
    "sku" TEXT COLLATE "C" NOT NULL,
    "location" TEXT COLLATE "C" NOT NULL,
    "delta" INTEGER NOT NULL,
    "onHandAfter" INTEGER NOT NULL,
    "orderId" UUID,
    "reason" TEXT,
    "reference" TEXT,
    "createdAt" TIMESTAMP(3) NOT NULL,
    "scope" TEXT COLLATE "C" NOT NULL,

    CONSTRAINT "StockMovement_pkey" PRIMARY KEY ("id")
);

CREATE INDEX "Order_requestId_idx" ON "Order"("requestId");

CREATE INDEX "Order_customerId_id_idx" ON "Order"("customerId", "id");

CREATE INDEX "Order_status_id_idx" ON "Order"("status", "id");

CREATE INDEX "StockMovement_requestId_idx" ON "StockMovement"("requestId");

CREATE INDEX "StockMovement_sku_id_idx" ON "StockMovement"("sku", "id");

CREATE INDEX "StockMovement_orderId_idx" ON "StockMovement"("orderId");

ALTER TABLE "StockLevel" ADD CONSTRAINT "StockLevel_sku_fkey" FOREIGN KEY ("sku") REFERENCES "Product"("sku") ON DELETE NO ACTION ON UPDATE NO ACTION;

ALTER TABLE "OrderLine" ADD CONSTRAINT "OrderLine_orderId_fkey" FOREIGN KEY ("orderId") REFERENCES "Order"("id") ON DELETE NO ACTION ON UPDATE NO ACTION;

ALTER TABLE "OrderLine" ADD CONSTRAINT "OrderLine_sku_fkey" FOREIGN KEY ("sku") REFERENCES "Product"("sku") ON DELETE NO ACTION ON UPDATE NO ACTION;

ALTER TABLE "StockMovement" ADD CONSTRAINT "StockMovement_sku_location_fkey" FOREIGN KEY ("sku", "location") REFERENCES "StockLevel"("sku", "location") ON DELETE NO ACTION ON UPDATE NO ACTION;

ALTER TABLE "StockMovement" ADD CONSTRAINT "StockMovement_orderId_fkey" FOREIGN KEY ("orderId") REFERENCES "Order"("id") ON DELETE NO ACTION ON UPDATE NO ACTION;

ALTER TABLE "Product" ADD CONSTRAINT "Product_price_check"
    CHECK ("priceMinor" BETWEEN 0 AND 9007199254740991);

ALTER TABLE "StockLevel" ADD CONSTRAINT "StockLevel_counts_check"
    CHECK ("onHand" >= 0 AND "toShip" >= 0 AND "onHand" <= 2147483647 - "toShip");

ALTER TABLE "Order" ADD CONSTRAINT "Order_status_check"
    CHECK ("status" IN ('pending', 'placed', 'fulfilled', 'cancelled'));

ALTER TABLE "Order" ADD CONSTRAINT "Order_total_check"
    CHECK ("totalMinor" BETWEEN 0 AND 9007199254740991);

ALTER TABLE "Order" ADD CONSTRAINT "Order_hold_check"
    CHECK ("status" <> 'pending' OR "holdExpiresAt" IS NOT NULL);

ALTER TABLE "OrderLine" ADD CONSTRAINT "OrderLine_amounts_check"
    CHECK ("quantity" > 0 AND "unitPriceMinor" >= 0);

ALTER TABLE "OrderLine" ADD CONSTRAINT "OrderLine_open_check"
    CHECK ("fulfilled" >= 0 AND "cancelled" >= 0 AND "fulfilled" <= "quantity" - "cancelled");

ALTER TABLE "OrderLine" ADD CONSTRAINT "OrderLine_returned_check"
    CHECK ("returned" BETWEEN 0 AND "fulfilled");

ALTER TABLE "StockMovement" ADD CONSTRAINT "StockMovement_kind_check"
    CHECK ("kind" IN ('receipt', 'order', 'cancellation', 'release', 'return', 'adjustment', 'count', 'transfer'));

ALTER TABLE "StockMovement" ADD CONSTRAINT "StockMovement_counts_check"
    CHECK ("delta" <> 0 AND "onHandAfter" >= 0);
