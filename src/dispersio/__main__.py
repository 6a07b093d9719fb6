from dispersio.cli import main

main()
