from moorings.cli import main

main()
