CREATE TABLE "Delivery" (
    "orderId" TEXT NOT NULL,
    "address" TEXT NOT NULL,

    CONSTRAINT "Delivery_pkey" PRIMARY KEY ("orderId")
);
