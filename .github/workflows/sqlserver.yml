name: SQL Server

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    services:
      sqlserver:
        image: mcr.microsoft.com/mssql/server:2022-latest
        env:
          ACCEPT_EULA: 'Y'
          # For this job's throwaway container alone.
          MSSQL_SA_PASSWORD: Throwaway-1433
        ports:
          - 127.0.0.1:1433:1433
        options: >-
          --health-cmd "/opt/mssql-tools18/bin/sqlcmd -C -b -U sa -P Throwaway-1433 -Q 'SELECT 1'"
          --health-interval 5s
          --health-retries 30
    env:
      TEST_DATABASE_URL: sqlserver://127.0.0.1:1433;user=sa;password=Throwaway-1433;encrypt=false;trustServerCertificate=true
    steps:
      - uses: actions/checkout@v7
        with:
          # The upgrade tests check out earlier releases.
          fetch-depth: 0
      - uses: actions/setup-node@v7
        with:
          node-version: 26
          cache: npm
      - run: npm ci
      - run: npm run test:all
