from shiftmap.cli.app import main

main()
