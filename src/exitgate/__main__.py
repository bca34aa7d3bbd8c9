from exitgate.cli import main

main()
