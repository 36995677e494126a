from scanledger.cli import main

main()
