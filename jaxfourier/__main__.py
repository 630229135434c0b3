from jaxfourier.cli.app import main

main()
